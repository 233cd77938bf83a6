"""A bootstrap in this process."""

from service_core.analyses.bootstrap.plan import Work, joined
from service_core.analyses.bootstrap.request import BootstrapRequest
from service_core.analyses.bootstrap.schemes import check_resampling


def work_of(table, **fields):
    work = Work(BootstrapRequest(dataset="ds", **fields), table)
    check_resampling(work.request.resampling, table, work.subject)
    return work


def bootstrap(table, **fields):
    work = work_of(table, **fields)
    return work.result(joined([work.draw()])).as_json()


def ends(interval):
    return [interval["lower"], interval["upper"]]


def codes(result):
    return {warning["code"] for warning in result["warnings"]}

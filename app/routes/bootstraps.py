"""/bootstraps"""

from fastapi import APIRouter

from service_core.analyses.bootstrap.request import BootstrapRequest
from service_core.analyses.plan import Plan
from service_core.storage.resources import Job

from ..bodies import JsonRoute
from ..state import TheService
from .submitting import STARTS_A_JOB, TheSubmission, TheWaiting

router = APIRouter(prefix="/bootstraps", tags=["analyses"], route_class=JsonRoute)


@router.post("", **STARTS_A_JOB)
async def bootstrap(
    asked: BootstrapRequest, waiting: TheWaiting, submission: TheSubmission, service: TheService
) -> Job:
    """Standard errors and confidence intervals for statistics, or for a model's coefficients."""

    def make_plan(_: str) -> Plan:
        from service_core.analyses.bootstrap.plan import plan_bootstrap

        return plan_bootstrap(asked, service.store)

    return await submission.start(waiting, asked.model_dump_json(), make_plan)

"""/calibrations, /cross-validations, /bootstraps and /scorings

A plan is imported where it is made, in a thread, so that a process that only predicts never loads Polars.
"""

from fastapi import APIRouter

from service_core.analyses.bootstrap.request import BootstrapRequest
from service_core.analyses.calibration.request import CalibrationRequest
from service_core.analyses.cross_validation.request import CrossValidationRequest
from service_core.analyses.plan import Plan
from service_core.analyses.scoring.request import ScoringRequest
from service_core.storage.resources import Job

from ..bodies import JsonRoute
from ..state import TheService
from .submitting import STARTS_A_JOB, TheSubmission, TheWaiting

router = APIRouter(route_class=JsonRoute)


@router.post("/calibrations", tags=["calibrations"], **STARTS_A_JOB)
async def calibrate(
    asked: CalibrationRequest, waiting: TheWaiting, submission: TheSubmission, service: TheService
) -> Job:
    """Fit a model, calibrate it on rows that it has not seen, and publish it as a predictor."""

    def make_plan(_: str) -> Plan:
        from service_core.analyses.calibration.plan import plan_calibration

        return plan_calibration(asked, service.store, service.settings.upstreams())

    return await submission.start(waiting, asked.model_dump_json(), make_plan)


@router.post("/cross-validations", tags=["analyses"], **STARTS_A_JOB)
async def cross_validate(
    asked: CrossValidationRequest, waiting: TheWaiting, submission: TheSubmission, service: TheService
) -> Job:
    """Compare candidates on the same folds, with every step fitted inside each."""

    def make_plan(_: str) -> Plan:
        from service_core.analyses.cross_validation.plan import plan_cross_validation

        return plan_cross_validation(asked, service.store)

    return await submission.start(waiting, asked.model_dump_json(), make_plan)


@router.post("/bootstraps", tags=["analyses"], **STARTS_A_JOB)
async def bootstrap(
    asked: BootstrapRequest, waiting: TheWaiting, submission: TheSubmission, service: TheService
) -> Job:
    """Standard errors and confidence intervals for statistics, or for a model's coefficients."""

    def make_plan(_: str) -> Plan:
        from service_core.analyses.bootstrap.plan import plan_bootstrap

        return plan_bootstrap(asked, service.store)

    return await submission.start(waiting, asked.model_dump_json(), make_plan)


@router.post("/scorings", tags=["scorings"], **STARTS_A_JOB)
async def score_dataset(
    asked: ScoringRequest, waiting: TheWaiting, submission: TheSubmission, service: TheService
) -> Job:
    """Answer every row of a dataset, and store the results as a new dataset."""

    def make_plan(folder: str) -> Plan:
        from service_core.analyses.scoring.plan import plan_scoring

        return plan_scoring(asked, service.store, service.shelf, folder)

    return await submission.start(waiting, asked.model_dump_json(), make_plan)

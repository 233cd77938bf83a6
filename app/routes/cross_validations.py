"""/cross-validations"""

from fastapi import APIRouter

from service_core.analyses.cross_validation.request import CrossValidationRequest
from service_core.analyses.plan import Plan
from service_core.storage.resources import Job

from ..bodies import JsonRoute
from ..state import TheService
from .submitting import STARTS_A_JOB, TheSubmission, TheWaiting

router = APIRouter(prefix="/cross-validations", tags=["analyses"], route_class=JsonRoute)


@router.post("", **STARTS_A_JOB)
async def cross_validate(
    asked: CrossValidationRequest, waiting: TheWaiting, submission: TheSubmission, service: TheService
) -> Job:
    """Compare candidates on the same folds, with every step fitted inside each."""

    def make_plan(_: str) -> Plan:
        from service_core.analyses.cross_validation.plan import plan_cross_validation

        return plan_cross_validation(asked, service.store)

    return await submission.start(waiting, asked.model_dump_json(), make_plan)

"""/scorings"""

from fastapi import APIRouter

from service_core.analyses.plan import Plan
from service_core.analyses.scoring.request import ScoringRequest
from service_core.storage.resources import Job

from ..bodies import JsonRoute
from ..state import TheService
from .submitting import STARTS_A_JOB, TheSubmission, TheWaiting

router = APIRouter(prefix="/scorings", tags=["scorings"], route_class=JsonRoute)


@router.post("", **STARTS_A_JOB)
async def score_dataset(
    asked: ScoringRequest, waiting: TheWaiting, submission: TheSubmission, service: TheService
) -> Job:
    """Answer every row of a dataset, and store the results as a new dataset."""

    def make_plan(folder: str) -> Plan:
        from service_core.analyses.scoring.plan import plan_scoring

        return plan_scoring(asked, service.store, service.shelf, folder)

    return await submission.start(waiting, asked.model_dump_json(), make_plan)

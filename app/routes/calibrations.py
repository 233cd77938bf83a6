"""/calibrations"""

from fastapi import APIRouter

from service_core.analyses.calibration.request import CalibrationRequest
from service_core.analyses.plan import Plan
from service_core.storage.resources import Job

from ..bodies import JsonRoute
from ..state import TheService
from .submitting import STARTS_A_JOB, TheSubmission, TheWaiting

router = APIRouter(prefix="/calibrations", tags=["calibrations"], route_class=JsonRoute)


@router.post("", **STARTS_A_JOB)
async def calibrate(
    asked: CalibrationRequest, waiting: TheWaiting, submission: TheSubmission, service: TheService
) -> Job:
    """Fit a model, calibrate it on rows that it has not seen, and publish it as a predictor."""

    def make_plan(_: str) -> Plan:
        from service_core.analyses.calibration.plan import plan_calibration

        return plan_calibration(asked, service.store, service.settings.upstreams())

    return await submission.start(waiting, asked.model_dump_json(), make_plan)

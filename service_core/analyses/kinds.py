"""Every kind of job."""

from .calibration.plan import CalibrationPlan
from .importing import ImportPlan
from .plan import Plan

PLANS: dict[str, type[Plan]] = {plan.kind: plan for plan in (CalibrationPlan, ImportPlan)}

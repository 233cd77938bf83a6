"""Every kind of job."""

from .bootstrap.plan import BootstrapPlan
from .calibration.plan import CalibrationPlan
from .cross_validation.plan import CrossValidationPlan
from .importing import ImportPlan
from .plan import Plan
from .scoring.plan import ScoringPlan

PLANS: dict[str, type[Plan]] = {
    plan.kind: plan for plan in (BootstrapPlan, CalibrationPlan, CrossValidationPlan, ImportPlan, ScoringPlan)
}

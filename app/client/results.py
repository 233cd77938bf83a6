"""Jobs' results, with what the service adds to an analysis's own."""

from service_core.analyses.bootstrap.result import Bootstrap
from service_core.analyses.cross_validation.result import CrossValidation
from service_core.predictors.answers import Summary


class CrossValidated(CrossValidation):
    dataset: str | None = None
    """With `keep_predictions`, where they are stored."""
    job: str


class Bootstrapped(Bootstrap):
    dataset: str | None = None
    """With `keep_replicates`, where they are stored."""
    job: str


class Scored(Summary):
    dataset: str

"""What a cross-validation answers. An infinite or undefined number is null."""

from pydantic import JsonValue

from ...shapes import Notice, Told
from ...storage.resources import Failure


class Estimate(Told):
    error: float | None
    """The loss, pooled over the rows."""
    standard_error: float | None


class Leverage(Told):
    row: int
    leverage: float


class Criteria(Told):
    """From one fit to all the rows. Less is better."""

    log_likelihood: float | None = None
    degrees_of_freedom: float | None = None
    """Effective, with the intercept."""
    aic: float | None = None
    aicc: float | None = None
    bic: float | None = None
    cp: float | None = None
    gcv: float | None = None
    leave_one_out: float | None = None
    """The mean squared error, where one fit gives it exactly."""
    highest_leverages: list[Leverage] | None = None
    why_null: dict[str, str] = {}  # noqa: RUF012


class Information(Told):
    cross_entropy: float
    """On held-out rows."""
    excess_kl: float
    """How much further this candidate is from the truth than the nearest one, in KL divergence."""


class ResampledErrors(Told):
    training: float | None
    naive: float | None
    """Of each resample's model on all the rows, most of which it has seen."""
    leave_one_out: float | None
    """Each row's mean loss over the resamples that lack it, averaged over the rows."""
    no_information: float | None
    """With the targets paired with predictions at random."""
    point_632: float | None
    point_632_plus: float | None
    out_of_bag: float | None
    """Of the bagged model: each row gets the mean answer of the resamples that lack it."""


class CandidateResult(Estimate):
    model: dict[str, JsonValue]
    features: list[str] | None
    """Null if they are the request's."""
    failure: Failure | None = None
    per_fold: list[float | None] | None = None
    """Null past 200 folds."""
    from_best: Estimate | None = None
    """Its difference from the best, fold by fold."""
    training_error: float | None = None
    optimism: float | None = None
    """How much better the training error looks than the error is."""
    other_losses: dict[str, Estimate] = {}  # noqa: RUF012
    complexity: float | None = None
    nonzero: int | None = None
    """Of a linear model's coefficients, apart from the intercept."""
    criteria: Criteria
    information: Information | None = None
    bootstrap: ResampledErrors | None = None
    """Under that scheme, `error` is its `point_632_plus`."""


class Agreement(Told):
    picks: dict[str, int | None]
    """The candidate that each rule and criterion chooses, of those to which it applies."""
    agree: bool
    """Whether all but the one-standard-error rule choose the same."""
    why_null: dict[str, str]


class Nested(Estimate):
    picks: list[int]
    """What the selection inside each fold chose."""


class CrossValidation(Told):
    rows: int
    features: list[str]
    folds: int
    """Or resamples."""
    loss: str
    higher_is_better: bool
    best: int
    one_standard_error: int
    """The simplest candidate within one standard error of the best."""
    candidates: list[CandidateResult]
    agreement: Agreement
    nested: dict[str, Nested] | None
    """The error of choosing by `best`, and by `one_standard_error`."""
    entropy: float | None
    """Of the labels: the cross-entropy of a model that knows only their shares."""
    unit: str | None
    seed: int
    warnings: list[Notice]

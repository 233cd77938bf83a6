"""What a user asks of a calibration."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from ...errors import quoted
from ...models.choices import Auto, ModelChoice, Predictions
from ...models.recipes import Recipe, Task
from ...predictors.answers import USUAL_CONFIDENCES, Method, Share
from ...shapes import Asked
from ...stats.conformal.score_names import IntervalScoreName, SetScoreName
from ...stats.selection.losses import LossName
from ...stats.transforms import TransformName
from ..cross_validation.request import MAX_CANDIDATES, Names, RecipeCandidate, Seed

_NAME = "[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"


def _usable_in_a_url(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ValueError(
            f"{quoted(name)} must be 1 to 100 letters, digits, dots, dashes or underscores, "
            "and start with a letter or a digit"
        )
    return name


PredictorName = Annotated[
    str, Field(json_schema_extra={"pattern": f"^{_NAME}$"}), AfterValidator(_usable_in_a_url)
]


class Bins(Asked):
    """Groups by ranges of a number or a time."""

    column: str | None = None
    """By default the prediction; for classes, the highest probability."""
    bins: Annotated[int, Field(ge=2, le=100)] = 5
    """How many, with equal shares of the training rows."""
    edges: Annotated[tuple[float, ...], Field(min_length=1, max_length=100)] | None = None
    """In place of that, where each bin after the first starts."""


class Bounds(Asked):
    """What the target is known to lie between. A list of the two will do."""

    lower: float | None = None
    upper: float | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError(f"lower must be below upper, and {self.lower:g} is not below {self.upper:g}")
        return self


class Folds(Asked):
    """`k` random folds, or those that a column names. A bare number will do for `k`."""

    scheme: Literal["k_fold", "column"] | None = None
    k: Annotated[int, Field(ge=2, le=1000)] = 10
    column: str | None = None

    @model_validator(mode="after")
    def _column_fits_scheme(self) -> Self:
        if self.scheme and (self.scheme == "column") != bool(self.column):
            raise ValueError('the scheme "column", and no other, takes a `column`')
        return self


class Selecting(Asked):
    """How a calibration chooses among its candidates."""

    rule: Literal["best", "one_standard_error"] = "best"
    loss: LossName | None = None
    k: Annotated[int, Field(ge=2, le=100)] = 5
    """How many folds. They follow `split_by` or `time_column`."""


class Raps(Asked):
    penalty: Annotated[float, Field(ge=0, le=10)] = 0.01
    """Added to a label's score for each place that it stands past the free ones."""
    free_labels: Annotated[int, Field(ge=0, le=2000)] = 2


class Adaptive(Asked):
    confidences: Annotated[tuple[Share, ...], Field(min_length=1, max_length=10)] = USUAL_CONFIDENCES
    """Those to track, beside 0.9 and the calibration's `confidence`. No other can be asked for."""


def _pair_as_bounds(given: Any) -> Any:
    return (
        dict(zip(("lower", "upper"), given, strict=True))
        if isinstance(given, list) and len(given) == 2
        else given
    )


GroupBy = Annotated[
    Annotated[str, Tag("(column)")] | Annotated[Bins, Tag("(bins)")],
    Discriminator(lambda given: "(bins)" if isinstance(given, dict | Bins) else "(column)"),
]
LooseAdaptive = Annotated[
    Annotated[bool, Tag("(switch)")] | Annotated[Adaptive, Tag("(options)")],
    Discriminator(lambda given: "(options)" if isinstance(given, dict | Adaptive) else "(switch)"),
]
LooseBounds = Annotated[
    Bounds,
    BeforeValidator(_pair_as_bounds, json_schema_input_type=Bounds | tuple[float | None, float | None]),
]
LooseFolds = Annotated[
    Folds, BeforeValidator(lambda given: {"k": given} if type(given) is int else given, Folds | int)
]


class CalibrationRequest(Asked):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"name": "prices", "dataset": "ds_65a1f0c2b7d3e9f41c08a7b", "target": "price"}]
        }
    )

    name: PredictorName
    """The predictor's name. Under a name that exists, this adds a version and makes it current."""
    dataset: str
    target: str
    features: Names | None = None
    """By default, every column that has no other role."""
    task: Task | None = None
    """Inferred, unless the target is whole numbers with at most 20 values."""
    model: ModelChoice = Auto()
    """By default `auto`; or for a method that uses every row, `gradient_boosting`."""
    candidates: Annotated[list[RecipeCandidate], Field(min_length=1, max_length=MAX_CANDIDATES)] | None = None
    """In place of `model`: cross-validate these on the training rows, and take the winner."""
    selection: Selecting | None = None
    method: Method = "split"
    score: Literal[IntervalScoreName, SetScoreName] | None = None
    """By default `auto`; for a named estimator, `absolute` or `lac`; or what given columns call for. An
    adaptive predictor has `signed` in place of `absolute`."""
    budget_seconds: Annotated[float, Field(ge=1, le=3600)] = 60
    """About the most that `auto` may take. It sets the amount of work, so the result is the same anywhere."""
    confidence: Share = 0.9
    """What quantile models aim at, and slices are judged at. The predictor serves any."""
    group_by: GroupBy | None = None
    """A column, the target of a classification, or bins: the guarantee then holds in each group."""
    assurance: Share | None = None
    """The chance, over the draw of the calibration rows, that true coverage is at least the confidence."""
    transform: TransformName | None = None
    """Fit and score the target on this scale."""
    bounds: LooseBounds | None = None
    spread_model: Recipe | None = None
    """The recipe for the scale model of `normalized`, or the quantile models of `quantile`."""
    raps: Raps | None = None
    folds: LooseFolds | None = None
    """For `cv_plus` and `cross_conformal`; 10 by default."""
    replicates: Annotated[int, Field(ge=20, le=1000)] | None = None
    """For `jackknife_after_bootstrap`, about how many models; 50 by default."""
    calibration_fraction: Share | None = None
    """The share of rows that calibrates: 0.25; beside your own model all, or half if a score has to learn."""
    calibration_dataset: str | None = None
    """Calibrate on this dataset, and train on all of the other."""
    test_dataset: str | None = None
    """Rows for the report alone."""
    split_by: str | None = None
    """A column, such as the patient, whose rows belong together and never stand on both sides."""
    time_column: str | None = None
    """Train on the earlier rows, and calibrate on the latest."""
    adaptive: LooseAdaptive | None = None
    """Let feedback move the thresholds, for coverage in the long run. By default, if `time_column` is set."""
    seed: Seed = 0

    @model_validator(mode="before")
    @classmethod
    def _fixed_recipe_for_every_row(cls, given: Any) -> Any:
        if (
            isinstance(given, dict)
            and given.get("method", "split") != "split"
            and not given.get("candidates")
        ):
            return {"model": {"estimator": "gradient_boosting"}} | given
        return given

    @property
    def datasets(self) -> dict[str, str]:
        """The id of each dataset that the request names, by its field."""
        fields = ("dataset", "calibration_dataset", "test_dataset")
        return {field: dataset_id for field in fields if (dataset_id := getattr(self, field)) is not None}

    @property
    def calibration_field(self) -> str:
        """The field of the dataset that the calibration rows come from."""
        return "calibration_dataset" if self.calibration_dataset else "dataset"

    @property
    def uses_every_row(self) -> bool:
        return self.method != "split"

    @property
    def tracked(self) -> tuple[float, ...]:
        if not (asked := bool(self.time_column) if self.adaptive is None else self.adaptive):
            return ()
        chosen = asked if isinstance(asked, Adaptive) else Adaptive()
        return tuple(sorted({*chosen.confidences, self.confidence, 0.9}))

    @property
    def gives_spread(self) -> bool:
        """Whether the caller's own columns hold the scale or the quantiles."""
        return isinstance(self.model, Predictions) and len(self.model.columns) > 1

    @property
    def learns_spread(self) -> bool:
        spread = self.score in ("normalized", "quantile") or (self.score, self.task) == ("auto", "regression")
        return spread and not self.gives_spread

    @property
    def learns_edges(self) -> bool:
        return isinstance(self.group_by, Bins) and self.group_by.edges is None

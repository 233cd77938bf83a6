"""What a user asks of a cross-validation."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, JsonValue, Tag, model_validator

from ...errors import quoted
from ...models.recipes import Recipe, Task
from ...predictors.answers import Share
from ...shapes import Asked
from ...stats.selection.losses import LossName

MAX_CANDIDATES = 5_000
MAX_CELLS = 100_000_000

Names = Annotated[list[str], Field(min_length=1)]
Axis = Annotated[list[JsonValue], Field(min_length=1)] | Literal["path", "nested", "all_subsets"]


class RecipeCandidate(Recipe):
    """A recipe, or with `grid` several."""

    features: Names | None = None
    """By default, the request's."""
    grid: dict[str, Axis] = Field(default_factory=dict)
    """Values to try, the last key fastest: of a parameter; of `degree` or `k`, for steps; or of `features`.

    `alpha` may be `path`, and `features` may be `nested` or `all_subsets`.
    """
    path_length: Annotated[int, Field(ge=2, le=1000)] = 50


class StoredCandidate(Asked):
    """A stored scikit-learn model, fitted again in each fold."""

    artifact: str
    features: Names | None = None
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Changes to its settings, named as for `set_params`."""
    grid: dict[str, Annotated[list[JsonValue], Field(min_length=1)]] = Field(default_factory=dict)


def _form(candidate: Any) -> str:
    fields = candidate if isinstance(candidate, dict) else getattr(candidate, "__dict__", ())
    return "(artifact)" if "artifact" in fields else "(estimator)"


AskedCandidate = Annotated[
    Annotated[RecipeCandidate, Tag("(estimator)")] | Annotated[StoredCandidate, Tag("(artifact)")],
    Discriminator(_form),
]
SchemeName = Literal["holdout", "k_fold", "leave_one_out", "group", "time", "column", "bootstrap"]

_OPTIONS: dict[SchemeName, set[str]] = {
    "holdout": {"fraction", "repeats", "stratify"},
    "k_fold": {"k", "repeats", "stratify"},
    "leave_one_out": set(),
    "group": {"k", "repeats", "column"},
    "time": {"k", "column"},
    "column": {"column"},
    "bootstrap": {"replicates"},
}


class FoldScheme(Asked):
    """How rows are cut into folds. A bare number will do for `k`."""

    scheme: SchemeName = "k_fold"
    k: Annotated[int, Field(ge=2, le=1_000_000)] | None = None
    """By default 10, or as many groups as there are if fewer; for `time`, 5."""
    repeats: Annotated[int, Field(ge=1, le=100)] | None = None
    replicates: Annotated[int, Field(ge=20, le=10_000)] | None = None
    """How many resamples `bootstrap` draws; 200 by default."""
    fraction: Share | None = None
    """The share that `holdout` tests; 0.25 by default."""
    stratify: bool | None = None
    """Whether each fold has its share of each class, as by default."""
    column: str | None = None
    """The groups, the times or the folds. Without it, `time` takes the rows' order."""

    @model_validator(mode="before")
    @classmethod
    def _column_alone(cls, given: Any) -> Any:
        return (
            {"scheme": "column"} | given if isinstance(given, dict) and given.keys() == {"column"} else given
        )

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        for name, value in vars(self).items():
            if value is not None and name not in {"scheme", *_OPTIONS[self.scheme]}:
                raise ValueError(f"the scheme {quoted(self.scheme)} takes no `{name}`")
        if self.scheme in ("group", "column") and not self.column:
            raise ValueError(f"the scheme {quoted(self.scheme)} needs a `column`")
        return self


LooseScheme = Annotated[
    FoldScheme, BeforeValidator(lambda given: {"k": given} if type(given) is int else given, FoldScheme | int)
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class CrossValidationRequest(Asked):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "dataset": "ds_65a1f0c2b7d3e9f41c08a7b",
                    "target": "mpg",
                    "candidates": [
                        {"estimator": "linear"},
                        {"estimator": "lasso", "grid": {"alpha": "path"}},
                    ],
                }
            ]
        }
    )

    dataset: str
    target: str
    features: Names | None = None
    """By default, every column that has no other role."""
    task: Task | None = None
    candidates: Annotated[list[AskedCandidate], Field(min_length=1, max_length=MAX_CANDIDATES)]
    folds: LooseScheme = FoldScheme()
    loss: LossName | None = None
    """What candidates are chosen by: by default squared error, or the share misclassified."""
    other_losses: Annotated[tuple[LossName, ...], Field(max_length=9)] = ()
    """Reported beside it."""
    quantile: Share = 0.5
    """For the loss `pinball`."""
    unit: Literal["nats", "bits"] = "nats"
    """Of entropy and cross-entropy."""
    nested: bool = False
    """Also repeat the whole selection inside each fold, for the honest error of choosing."""
    keep_predictions: bool = False
    """Store the out-of-fold predictions as a dataset."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _nested_needs_folds(self) -> Self:
        if self.nested and self.folds.scheme == "bootstrap":
            raise ValueError('`nested` needs folds, and the scheme "bootstrap" has none; use "k_fold"')
        return self

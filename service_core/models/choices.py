"""The forms that the `model` of a request can take. One key tells each apart."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from ..shapes import Asked
from ..tables.schema import Label
from .recipes import Recipe

Labels = Annotated[tuple[Label, ...], Field(min_length=2)]


class Auto(Asked):
    """The service chooses a transform and a blend of models, on the training rows."""

    estimator: Literal["auto"] = "auto"


class Stored(Asked):
    """A stored model, used as it is."""

    artifact: str
    labels: Labels | None = None
    """The class of each output, for a model that knows classes by number. By default the target's, sorted."""
    same_design: bool = False
    """Says that the rows are new measurements at the training rows' own features, as in a repeated trial."""


class Predictions(Asked):
    """The caller's model runs elsewhere, and this column of its predictions comes with every row."""

    predictions: str | None = None
    """May be left out beside `lower` and `upper`, and is then midway between them."""
    scale: str | None = None
    """For the score `normalized`: a column of how large each error is expected to be."""
    lower: str | None = None
    """For the score `quantile`: a column of low quantiles."""
    upper: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        given = {name for name, column in vars(self).items() if column is not None}
        if given - {"predictions"} != {"lower", "upper"} and given - {"scale"} != {"predictions"}:
            raise ValueError("give predictions, alone or with a scale; or both lower and upper")
        return self

    @property
    def columns(self) -> list[str]:
        return [column for column in vars(self).values() if column is not None]


class Probabilities(Asked):
    """The caller's classifier runs elsewhere, and these columns come with every row."""

    probabilities: Annotated[dict[str, str], Field(min_length=1)]
    """By label, the column of its probability. Of two classes, one is enough."""


class Upstream(Asked):
    """A model server that the operator has named."""

    upstream: str
    labels: Labels | None = None
    """The class of each probability that it gives. By default the target's, sorted."""


_KEYS = ("estimator", "artifact", "predictions", "probabilities", "upstream")


def _form(model: Any) -> str | None:
    fields = model if isinstance(model, dict) else getattr(model, "__dict__", {})
    if "lower" in fields or "upper" in fields:
        return "(predictions)"
    if fields.get("estimator") == "auto":
        return "(auto)"
    return next((f"({key})" for key in _KEYS if key in fields), None)


ModelChoice = Annotated[
    Annotated[Recipe, Tag("(estimator)")]
    | Annotated[Auto, Tag("(auto)")]
    | Annotated[Stored, Tag("(artifact)")]
    | Annotated[Predictions, Tag("(predictions)")]
    | Annotated[Probabilities, Tag("(probabilities)")]
    | Annotated[Upstream, Tag("(upstream)")],
    Discriminator(
        _form,
        custom_error_type="model_form",
        custom_error_message=f"Input should be an object with one of the keys {', '.join(_KEYS)}",
    ),
]

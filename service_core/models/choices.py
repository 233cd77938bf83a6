"""The forms that the `model` of a request can take. One key tells each apart."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from ..shapes import Asked
from ..tables.schema import Label
from .recipes import Recipe

Labels = Annotated[tuple[Label, ...], Field(min_length=2)]


class Stored(Asked):
    """A stored model, used as it is."""

    artifact: str
    labels: Labels | None = None
    """The class of each output, for a model that knows classes by number. By default the target's, sorted."""
    same_design: bool = False
    """Says that the rows are new measurements at the training rows' own features, as in a repeated trial."""


class Predictions(Asked):
    """The caller's model runs elsewhere, and this column of its predictions comes with every row."""

    predictions: str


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
    fields = model if isinstance(model, dict) else getattr(model, "__dict__", ())
    return next((f"({key})" for key in _KEYS if key in fields), None)


ModelChoice = Annotated[
    Annotated[Recipe, Tag("(estimator)")]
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

"""The source for each form of a request's `model`."""

from ...models.choices import Predictions, Probabilities, Stored, Upstream
from ...models.recipes import Recipe
from ...storage.models import StoredModel
from .artifact import FromArtifact, RefittedArtifact
from .columns import FromPredictions, FromProbabilities
from .recipe import FromRecipe
from .source import Source
from .upstream import FromUpstream


def source_of(
    choice: Recipe | Stored | Predictions | Probabilities | Upstream,
    models: dict[str, StoredModel],
    *,
    refit: bool,
) -> Source:
    """`models` holds the record of each stored model that the request names, by its id.

    With `refit`, a stored scikit-learn model is taken as a recipe.
    """
    match choice:
        case Recipe():
            return FromRecipe(choice)
        case Stored() if refit and models[choice.artifact].refittable:
            return RefittedArtifact(choice, models[choice.artifact])
        case Stored():
            return FromArtifact(choice, models[choice.artifact])
        case Predictions():
            return FromPredictions(choice)
        case Probabilities():
            return FromProbabilities(choice)
        case Upstream():
            return FromUpstream(choice)

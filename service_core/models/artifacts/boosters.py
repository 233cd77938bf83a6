"""What the readers of XGBoost's and LightGBM's files share.

Treelite's loaders follow a file's indices unchecked, and pass over what they do not know. So a reader checks
the file itself, settles the link and the categories, and hands Treelite only the trees that it has checked.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import treelite

from ...arrays import Floats, Integers
from ...errors import Invalid, listed, quoted
from ...tables.cells import spelling
from ...tables.schema import Feature, Rows
from ..kinds import Model
from ..links import Link
from ..model import CompiledModel
from ..soundness import require, require_below
from ..steps import Step
from ..tree_reading import NotCompilable, Precision, read_trees
from ..trees import Trees
from .artifact import Artifact, Library
from .footprint import Footprint
from .signature import Input, Signature

CLASS_LINKS: frozenset[Link] = frozenset({"sigmoid", "softmax", "one_against_all"})


@contextmanager
def faults_of(library: str) -> Iterator[None]:
    """Blame the file for whatever goes wrong in reading it."""
    try:
        yield
    except NotCompilable as reason:
        raise Invalid("unsupported_model", f"this {library} model cannot be served: {reason}") from None
    except (ValueError, LookupError, ArithmeticError, RecursionError, treelite.TreeliteError) as error:
        fault = f"{error} is absent" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise Invalid(
            "damaged_model", f"the {library} file is damaged or cut short ({fault[:200]}); save it again"
        ) from None


def require_tree(children: Integers, nodes: int) -> None:
    """`children` are those of all the splits. With the root at 0, no walk can then leave or loop."""
    require_below(children - 1, nodes - 1, "a node's index")
    require(np.bincount(children).max(initial=0) <= 1, "a node has two parents")


def input_of(name: str | None, categories: Sequence[object]) -> Input:
    """A category if the file names its codes, and otherwise a number."""
    levels = tuple(map(spelling, categories))
    if len(set(levels)) < len(levels):
        raise NotCompilable(f"some of these categories differ only by spaces or type: {listed(levels)}")
    return Input(name=name, type="category", levels=levels) if levels else Input(name=name)


def artifact_of(
    library: Library,
    model: treelite.Model,
    inputs: Sequence[Input],
    link: Link,
    *,
    precision: Precision,
    baseline: Floats,
    slope: float = 1,
    steps: tuple[Step, ...] = (),
    zero_is_missing: Sequence[int] = (),
) -> Artifact:
    """The link is given `slope` times the sum of `baseline` and the leaves."""
    trees, _ = read_trees(model, precision=precision)
    changes = {"baseline": baseline, "divisor": trees.divisor / slope, "zero_is_missing": zero_is_missing}
    outputs = 2 if link == "sigmoid" else len(baseline)
    require((outputs > 1) == (link in CLASS_LINKS), "the count of classes does not suit the objective")
    return Artifact(
        library=library,
        signature=Signature(
            task="classification" if outputs > 1 else "regression", inputs=tuple(inputs), outputs=outputs
        ),
        compiled=CompiledModel(
            inputs=len(inputs),
            steps=steps,
            head=Trees(**dict(trees) | changes),
            link=link,
            outputs=outputs,
            learned=np.arange(outputs),
        ),
        footprint=Footprint.of(model, steps, precision=precision, zero_is_missing=zero_is_missing),
    )


def bind(artifact: Artifact, features: Sequence[Feature], rows: Rows) -> Model:
    """The features' codes are already the model's own."""
    for at, unseen in rows.unseen.items():
        feature = features[at]
        none_known = not (rows.values[:, at] < len(feature.levels)).any()
        if none_known and all(map(str.isdigit, unseen)) and not any(map(str.isdigit, feature.levels)):
            raise Invalid(
                "feature_mismatch",
                f"column {quoted(feature.name)} holds {listed(unseen)}, and the model knows it by "
                f"{listed(feature.levels)}; send the categories themselves, and not their codes",
            )
    assert artifact.compiled is not None
    return artifact.compiled

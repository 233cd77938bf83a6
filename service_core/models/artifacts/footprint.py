"""The mark that training rows leave in a model's trees: how many of them reached each leaf.

Rows that include the training rows give every leaf at least its count. Many fresh rows may do so too, but
their shares of the leaves stray further from the counts', because they and the training rows are two samples.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import model_validator

from ...arrays import Floats, Integers
from ...parts import Indices, Part
from ...tables.schema import Rows
from ..model import CompiledModel
from ..soundness import require, require_below, require_same_length
from ..steps import Step
from ..trees import Trees

if TYPE_CHECKING:
    import treelite

    from ..tree_reading import Fields, Precision

_MOST_TREES = 32
_CELLS = 768
_CELLS_PER_TREE = 128
_BLOCK_ROWS = 2**15
# Past this many rows to each counted one, fresh rows fill even the smallest leaves, whose edges were placed
# around the training rows, and would look too even.
_MOST_ROWS_PER_COUNTED = 4
_LEAST_ODDS = 1e9


class Footprint(Part):
    finder: CompiledModel
    """Answers with the number of a row's leaf in each of a few trees."""
    counts: Indices
    """For each leaf, the training rows that reached it."""
    cells: Indices
    """For each leaf, the group of its tree's leaves in which shares are compared."""

    @classmethod
    def of(
        cls,
        model: treelite.Model,
        steps: tuple[Step, ...],
        *,
        precision: Precision,
        zero_is_missing: Sequence[int] = (),
    ) -> Footprint | None:
        """`steps` lead from the signature's inputs to the trees' columns. None if no tree keeps counts."""
        from ..tree_reading import laid_out, reachable_leaves, trees_of

        every = [(fields, reachable_leaves(fields)) for fields in trees_of(model)]
        counted = [(*tree, counts) for tree in every if (counts := _counts_at(*tree)) is not None]
        if not counted:
            return None
        width = float(np.mean([min(len(counts), _CELLS_PER_TREE) for *_, counts in counted]))
        # Neighbours in a boosted sequence are much alike, and would give the same evidence twice.
        kept = counted[:: math.ceil(len(counted) / min(_MOST_TREES, _CELLS // width))]
        trees: list[Fields] = []
        cells: list[int] = []
        for fields, leaves, _ in kept:
            trees.append(_with_numbered_leaves(fields, leaves, first=len(cells)))
            cells.extend(max(cells, default=-1) + 1 + np.arange(len(leaves)) % _CELLS_PER_TREE)
        each = np.arange(len(trees))
        head = Trees(
            **laid_out(trees, model.num_feature, precision),
            first_margins=each,
            baseline=np.zeros(len(trees)),
            divisor=1,
            zero_is_missing=np.array(zero_is_missing),
        )
        inputs = steps[0].inputs if steps else head.inputs
        return cls(
            finder=CompiledModel(
                inputs=inputs, steps=steps, head=head, link="identity", outputs=len(each), learned=each
            ),
            counts=np.concatenate([counts for *_, counts in kept]),
            cells=np.array(cells),
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_same_length(self.counts, self.cells)
        require((self.counts > 0).all(), "a leaf has no rows")
        require_below(self.cells, _MOST_TREES * _CELLS_PER_TREE, "a cell")
        return self

    def left_by(self, rows: Rows) -> bool:
        """Whether `rows` hold the model's training rows, at odds of a billion to one."""
        from scipy.sparse import csr_array

        trees, size = self.finder.outputs, len(rows)
        counted = self.counts.sum() / trees
        if not counted <= size <= _MOST_ROWS_PER_COUNTED * counted:
            return False
        width = self.cells.max() + 1
        reached, together = np.zeros_like(self.counts), np.zeros((width, width))
        for start in range(0, size, _BLOCK_ROWS):
            leaves = self.finder.predict(rows.take(slice(start, start + _BLOCK_ROWS))).astype(int).ravel()
            reached += np.bincount(leaves, minlength=len(reached))
            members = csr_array((np.ones(len(leaves)), self.cells[leaves], range(0, len(leaves) + 1, trees)))
            members.resize(members.shape[0], width)
            together += (members.T @ members).toarray()
        if (reached < self.counts).any():
            return False
        trained = np.bincount(self.cells, self.counts) / counted
        return _log_odds(trained, together / size, counted, size) > math.log(_LEAST_ODDS)


def _log_odds(trained: Floats, together: Floats, counted: float, size: int) -> float:
    """The evidence that `size` rows include the `counted` rows of each tree, rather than being fresh.

    `trained` is each cell's share of the counted rows, and `together` each pair's share of the rows. The gaps
    between the two shares are about normal, with a variance of 1/counted ± 1/size: plus for fresh rows.
    """
    shares = together.diagonal()
    roots = np.sqrt(shares)
    spreads, axes = np.linalg.eigh(together / np.outer(roots, roots) - np.outer(roots, roots))
    free = spreads > 1e-6
    spreads, gaps = spreads[free], ((shares - trained) / roots @ axes)[free]
    # Counts are whole numbers, so an exact match is only so surprising.
    grain = np.mean(1 / shares) / size**2 / (2 * math.pi)

    def log_likelihood(variance: float) -> float:
        # Each tree may have drawn its own sample, whose part of the variance the others do not share.
        own = np.linspace(0, min(variance, 1 / counted), 16)[:, np.newaxis]
        variances = (variance - own) * spreads + own + grain
        return float(-(np.log(variances) + gaps**2 / variances).sum(axis=1).min() / 2)

    return log_likelihood(1 / counted - 1 / size) - log_likelihood(1 / counted + 1 / size)


def _counts_at(fields: Fields, leaves: Integers) -> Integers | None:
    """The sum of second derivatives stands in where it is whole, as it is for unweighted squared error."""
    for name in ("data_count", "sum_hess"):
        if len(leaves) > 1 and len(stored := fields(name)):
            counts: Integers = stored[leaves].round()
            if (np.abs(stored[leaves] - counts.astype(float)) < 0.05).all() and (counts > 0).all():
                return counts.astype(np.int64)
    return None


def _with_numbered_leaves(fields: Fields, leaves: Integers, first: int) -> Fields:
    zeros = np.zeros(len(fields("cleft")), np.int64)
    numbers = zeros.copy()
    numbers[leaves] = first + np.arange(len(leaves))
    changed: dict[str, Any] = {"leaf_value": numbers, "leaf_vector_begin": zeros, "leaf_vector_end": zeros}
    return lambda name: changed[name] if name in changed else fields(name)

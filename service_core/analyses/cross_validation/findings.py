"""What a trial finds, in the form that a shard hands over."""

from typing import Annotated, NamedTuple

import numpy as np

from ...arrays import Floats, Integers
from ...parts import Indices, Matrix, Part, Stored, Vector
from ...storage.resources import Failure
from .bases import Basis
from .result import ResampledErrors

Cube = Annotated[Floats, Stored(np.float64, 3)]


class Tested(Part):
    """Some candidates' losses on some units: folds, or rows where a single fold would give no spread."""

    candidates: list[int]
    units: Indices
    losses: Cube
    """[losses, units, candidates]"""
    rows: Indices
    folds: Indices
    outputs: Cube
    """For each of `rows`, in its fold: [rows, candidates, outputs]. Empty unless they are to be kept."""


class Trained(Part):
    """What a candidate's fit says of it, apart from its held-out losses."""

    candidate: int
    training_error: float | None = None
    complexity: float | None = None
    basis: Basis | None = None
    resampled: ResampledErrors | None = None
    failure: Failure | None = None


class Tally(Part):
    """A candidate's sums over some bootstrap resamples."""

    candidate: int
    first: int
    naive: Vector
    """Each resample's first loss on all the rows."""
    times: Vector
    """How often each row was left out."""
    losses: Matrix
    """[losses, rows], where left out."""
    outputs: Matrix
    whole: Matrix | None
    """In the first tally: the outputs of the fit to all the rows."""
    complexity: float | None


Finding = Tested | Trained | Tally


class Judged(NamedTuple):
    """One fold's part of a `Tested`."""

    units: Integers
    losses: Floats
    rows: Integers
    folds: Integers
    outputs: Floats


def joined(candidates: list[int], judged: list[Judged]) -> Tested:
    fields = zip(Judged._fields, zip(*judged, strict=True), strict=True)
    arrays = {name: np.concatenate(parts, axis=int(name == "losses")) for name, parts in fields}
    return Tested(candidates=candidates, **arrays)

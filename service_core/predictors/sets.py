"""How labels are scored, and how limits on those scores become sets and p-values."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ..arrays import Booleans, Floats, Integers
from ..errors import Invalid
from ..models.given import check_outputs
from ..parts import Part, Vector
from ..stats.conformal.rank import Demand
from ..stats.conformal.runs import Limit, Runs, Strata
from ..stats.conformal.score_names import SetScoreName
from ..stats.conformal.set_scores import SET_SCORES, Tuning, uniform_draws
from ..tables.cells import spelling
from ..tables.schema import Label, Rows
from .answers import Question, Results, Side
from .intervals import Limits
from .observed import Observed, Verdicts, over_members


class Sets(Part):
    when_unbounded: ClassVar[str] = "the set holds every label"
    score_columns: ClassVar[int] = 1
    task: Literal["classification"] = "classification"
    score: SetScoreName
    labels: tuple[Label, ...]
    """Those that a user's model never saw come last, and have probability 0."""
    per_class: bool = False
    """Whether each label is a stratum."""
    penalty: float = 0
    free_labels: int = 0
    seed: int = Field(default=0, ge=0, lt=2**64)
    last_codes: Vector
    """For each feature, the code that stands for every unseen category, or else infinity."""

    def takes(self, outputs: int) -> bool:
        return 1 < outputs <= len(self.labels)

    def check(self, outputs: Floats, row_numbers: Integers | range, *, compiled: bool) -> None:
        """A `compiled` model's link has made its outputs probabilities."""
        check_outputs(over_members(outputs), row_numbers, probabilities=not compiled)

    def draws(self, rows: Rows) -> Floats | None:
        if not SET_SCORES[self.score].randomised:
            return None
        # An unseen category's own code depends on the rows beside it.
        return uniform_draws(np.minimum(rows.values, self.last_codes), self.seed)

    def summary(self, outputs: Floats) -> Floats:
        """The probability of each row's likeliest label."""
        highest: Floats = over_members(outputs).max(axis=1)
        return highest

    def scores(self, observed: Observed, targets: Integers) -> tuple[Floats, ...]:
        return (self._label_scores(observed)[np.arange(len(targets)), 0, targets],)

    def tails(self, side: Side) -> int:
        if side != "both":
            raise Invalid(
                "invalid_combination", "side is for numbers, and this predictor gives sets of labels"
            )
        return 1

    def columns(self, side: Side) -> tuple[int | None, int | None]:
        return None, 0

    def limits(self, runs: Runs, scores: Sequence[Floats], demand: Demand, side: Side) -> Limits:
        return None, runs.limit(scores[0], demand)

    def results(self, observed: Observed, limits: Limits, question: Question) -> Results:
        """Each set lists its likeliest label first."""
        probabilities = self._padded(over_members(observed.outputs))
        likeliest = probabilities.argmax(axis=1)
        # Only the labels that are held are sorted: of many, they are usually few.
        held = np.flatnonzero(self._held(observed, limits, None if question.allow_empty else likeliest))
        rows, labels = np.divmod(held, len(self.labels))
        name = self.labels.__getitem__
        members = list(map(name, labels[np.lexsort((-probabilities.take(held), rows))].tolist()))
        starts = rows.searchsorted(np.arange(len(likeliest) + 1)).tolist()
        return {
            "prediction": list(map(name, likeliest.tolist())),
            "set": [members[start:end] for start, end in pairwise(starts)],
        }

    def judge(self, observed: Observed, limits: Limits, targets: Integers) -> Verdicts:
        """A target of -1 is a class that this predictor does not have."""
        held = self._held(observed, limits, over_members(observed.outputs).argmax(axis=1))
        covered = held[np.arange(len(targets)), targets] & (targets >= 0)
        return Verdicts(covered, held.sum(axis=1, dtype=float), np.full(len(targets), math.nan))

    def extras(self, observed: Observed, runs: Runs, scores: Sequence[Floats], question: Question) -> Results:
        if question.quantiles or question.exceeds:
            raise Invalid(
                "invalid_combination",
                "quantiles and exceeds are for numbers; for classes, ask for `p_values`",
            )
        strata = self._label_strata(observed)
        below = runs.count_below(scores[0], self._label_scores(observed), strata)
        names, places = list(map(spelling, self.labels)), runs.counts[strata] + 1
        return {
            "p_values": [dict(zip(names, row, strict=True)) for row in ((places - below) / places).tolist()]
        }

    def _held(self, observed: Observed, limits: Limits, likeliest: Integers | None) -> Booleans:
        """[rows, labels]. Each set also holds its row's `likeliest` label, if that is given."""
        limit: Limit = limits[1]  # type: ignore[assignment]
        held = limit.admits(self._label_scores(observed), self._label_strata(observed))
        if likeliest is not None:
            held[np.arange(len(held)), likeliest] = True
        return held

    def _label_scores(self, observed: Observed) -> Floats:
        draws = 1.0 if observed.draws is None else observed.draws[:, np.newaxis, np.newaxis]
        tuning = Tuning(draws, self.penalty, self.free_labels)
        return SET_SCORES[self.score].of(self._padded(observed.outputs), tuning)

    def _label_strata(self, observed: Observed) -> Strata:
        if self.per_class:
            return np.arange(len(self.labels))
        return observed.strata if isinstance(observed.strata, int) else observed.strata[:, np.newaxis]

    def _padded(self, probabilities: Floats) -> Floats:
        if not (unknown := len(self.labels) - probabilities.shape[-1]):
            return probabilities
        return np.concatenate([probabilities, np.zeros((*probabilities.shape[:-1], unknown))], axis=-1)

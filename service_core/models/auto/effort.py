"""How much work fits a time budget. It follows from the table's size alone, and never from a clock."""

import math
from dataclasses import dataclass

from pydantic import JsonValue

from ..recipes import EstimatorName, Recipe, SelectKBest
from ..widths import MOST_ONE_HOT_LEVELS
from .learners import MOST_ENCODED_COLUMNS, MOST_KERNEL_COLUMNS, FromCatalog, Learner, Lesson, Smoother

FOLDS, QUICK_FOLDS = 5, 3
_FEWEST_ROWS = 40
_FEWEST_ROUNDS = 20
_LOGISTIC_PENALTY = 1 / 0.3
_MOST_NEWTON_CLASSES = 30
_MOST_ANSWERS = 5_000_000
_MOST_LEAF_CELLS = 5_000_000
_MOST_KERNEL_CELLS = 20_000_000
_MOST_LINEAR_CELLS = 50_000_000
_FEWEST_SAMPLED = 500
_FEWEST_ROWS_PER_CLASS = 3
_USUAL_INDICATORS = 500
_PER_ENCODED_CELL = 0.02


@dataclass(frozen=True)
class Effort:
    """Costs are in microseconds on one core of a modest server."""

    seconds: float
    table_rows: int
    columns: int
    outputs: int
    indicators: int = 0
    """The columns that categories add for a linear or kernel model."""

    @classmethod
    def of(cls, lesson: Lesson, seconds: float) -> Effort:
        indicators = sum(max(min(len(each.levels), MOST_ONE_HOT_LEVELS) - 2, 0) for each in lesson.features)
        # The costs allow for a usual table's categories. Many wide ones make each fit up to twice as slow.
        seconds /= 1 + min(max(indicators - _USUAL_INDICATORS, 0) / MOST_ENCODED_COLUMNS, 1)
        return cls(seconds, len(lesson), len(lesson.features), lesson.class_count or 1, indicators)

    @property
    def rows(self) -> int:
        """How many the search uses. The winners may then be fitted to more."""
        affordable = self.seconds * 1e6 / (1_500 + 50 * self.columns + 50 * self.outputs)
        return min(self.table_rows, max(int(min(affordable, _MOST_ANSWERS / self.outputs)), _FEWEST_SAMPLED))

    def scout(self) -> Learner:
        """Quick enough to try each transform with."""
        return self._boosting(0.02, leaves=12, rounds=50, pace=7.5, min_samples_leaf=min(20, self.rows // 8))

    def models(self) -> dict[str, Learner]:
        rows, for_classes = self.rows, self.outputs > 1
        # Too few rows to show every class are worth nothing, so the cheapest model gets all the time.
        if rows < min(_FEWEST_ROWS_PER_CLASS * self.outputs, self.table_rows):
            return {"linear": self._linear(0.9)}
        learners = {"linear": self._linear(0.25)}
        if rows < _FEWEST_ROWS:
            return learners
        # With hundreds of wide categories, even its smallest sample is past the budget.
        if FOLDS * min(rows, _FEWEST_SAMPLED) * self._per_linear_row(rows) > self.seconds * 1e6:
            del learners["linear"]
        learners["kernel"] = self._kernel(0.2, 1_000)
        leaves, rounds = min(max(round(rows**0.5 / 2.5), 6), 48), min(round(6 * rows**0.5), 500)
        if self._rounds(0.4, leaves) >= _FEWEST_ROUNDS or not for_classes:
            pace = rows**0.33 / (2 if for_classes else 1)
            learners["boosting"] = self._boosting(0.4, leaves, rounds, pace, min_samples_leaf=8)
        if for_classes:
            leaf = math.ceil(100 * rows * self.outputs / _MOST_LEAF_CELLS / 2)
            learners["extra_trees"] = self._forest(0.15, 100, leaf, "sqrt" if self.columns > 30 else 0.35)
        else:
            learners["shallow_boosting"] = self._boosting(0.1, 6, min(rounds, 150), 9, min_samples_leaf=15)
        return learners

    def sizes(self) -> dict[str, Learner]:
        """Models of how large an error is."""
        leaf = max(round(self.rows**0.33), 8)
        return {
            "extra_trees": self._forest(0.04, 40, leaf, 0.5),
            "kernel": self._kernel(0.06, 300),
        }

    def quantile(self, level: float) -> Learner:
        """A spread is seen through far more noise than a mean, so its trees are smaller."""
        leaf, leaves = round(self.rows**0.5), max(round(self.rows**0.25 / 1.5), 4)
        return self._boosting(0.04, leaves, 80, 5, min_samples_leaf=leaf, loss="quantile", quantile=level)

    def _linear(self, share: float) -> Learner:
        if self.outputs == 1:
            recipe, wanted = _recipe("ridge", alpha=self.columns**0.5), self.rows
        elif self.outputs <= _MOST_NEWTON_CLASSES:
            recipe = _recipe("logistic", alpha=_LOGISTIC_PENALTY)
            wanted = self.rows // max(self.outputs // 8, 1)
        else:
            # A step of Newton's method visits every pair of classes. Each class needs rows of its own.
            recipe = _recipe("logistic", alpha=_LOGISTIC_PENALTY, solver="lbfgs", tol=1e-4, max_iter=100)
            wanted = self.table_rows
        visits = share * self.seconds * 1e6 / self._per_linear_row(wanted)
        # The folds together visit each of the search's rows one time fewer than there are folds.
        affordable = max(visits - (FOLDS - 1) * self.rows, visits / FOLDS)
        most = min(wanted, affordable, _MOST_LINEAR_CELLS / max(self.columns + self.indicators, self.outputs))
        return FromCatalog(recipe, max(int(most), _FEWEST_SAMPLED))

    def _per_linear_row(self, rows: int) -> float:
        width = self.columns + self.indicators
        if self.outputs == 1:
            return width * (_PER_ENCODED_CELL + 4e-5 * min(width, rows))
        return width * (0.05 + 0.003 * self.outputs) + 0.5 * self.outputs

    def _rounds(self, share: float, leaves: int) -> float:
        trees = self.outputs if self.outputs > 2 else 1
        one = trees * (leaves * (45 + 0.7 * self.columns) + self.rows * self._per_boosted_row)
        return share * self.seconds * 1e6 / (FOLDS + 1) / one

    @property
    def _per_boosted_row(self) -> float:
        return 0.1 + 0.01 * self.columns

    def _boosting(self, share: float, leaves: int, rounds: int, pace: float, **params: JsonValue) -> Learner:
        """`pace` is the learning rate times the rounds, so fewer rounds take longer steps."""
        rounds = max(min(rounds, int(self._rounds(share, leaves))), _FEWEST_ROUNDS)
        recipe = _recipe(
            "gradient_boosting",
            max_iter=rounds,
            learning_rate=min(pace / rounds, 0.3),
            max_leaf_nodes=leaves,
            max_features=0.4 if self.columns > 3 else 1.0,
            early_stopping=False,
            **params,
        )
        # Binning a column takes its time however few the rows and rounds.
        if self.columns > (most := max(int(20 * self.seconds), 200)):
            screen = SelectKBest(step="select_k_best", k=most)
            return FromCatalog(recipe.model_copy(update={"steps": (screen,)}), self.rows)
        affordable = share * self.seconds * 1e6 / (rounds * self.outputs * self._per_boosted_row)
        return FromCatalog(recipe, max(int(affordable), self.rows))

    def _forest(self, share: float, trees: int, leaf: int, features: JsonValue) -> Learner:
        one = (FOLDS + 1) * self.rows * (0.6 + 0.05 * self.columns + 0.02 * self.outputs)
        trees = max(min(trees, int(share * self.seconds * 1e6 / one)), 10)
        recipe = _recipe("extra_trees", n_estimators=trees, min_samples_leaf=leaf, max_features=features)
        return FromCatalog(recipe, self.rows)

    def _kernel(self, share: float, most_centres: int) -> Learner:
        """Its rows cost for each pair of centres, and for each centre with each column and class."""
        encoded = min(self.columns + self.indicators, max(MOST_ENCODED_COLUMNS, self.columns))
        per_pair, per_centre = 2.5e-4, 2e-4 * min(encoded, MOST_KERNEL_COLUMNS) + 2e-3 * self.outputs
        each = share * self.seconds * 1e6 / ((FOLDS + 1) * self.rows)
        centres = max(int(min(math.sqrt(each / per_pair), each / per_centre, most_centres)), 50)
        per_row = centres * (centres * per_pair + per_centre) + encoded * _PER_ENCODED_CELL + self.outputs / 5
        most = min(
            share * self.seconds * 1e6 / per_row, _MOST_KERNEL_CELLS / max(centres, encoded, self.outputs)
        )
        return Smoother(centres, max(int(most), min(self.rows, _MOST_KERNEL_CELLS // centres)))


def _recipe(estimator: EstimatorName, **params: JsonValue) -> Recipe:
    return Recipe(estimator=estimator, params=params)

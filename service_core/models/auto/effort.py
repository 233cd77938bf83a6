"""How much work fits a time budget. It follows from the table's size alone, and never from a clock."""

import math
from dataclasses import dataclass

from pydantic import JsonValue

from ..recipes import EstimatorName, Recipe, SelectKBest
from .learners import FromCatalog, Learner, Lesson, Smoother

FOLDS, QUICK_FOLDS = 5, 3
_FEWEST_ROWS = 40
_FEWEST_ROUNDS = 20
_MOST_NEWTON_CLASSES = 30
_MOST_ANSWERS = 5_000_000
_MOST_LEAF_CELLS = 5_000_000


@dataclass(frozen=True)
class Effort:
    """Costs are in microseconds on one core of a modest server."""

    seconds: float
    table_rows: int
    columns: int
    outputs: int

    @classmethod
    def of(cls, lesson: Lesson, seconds: float) -> "Effort":
        return cls(seconds, len(lesson), len(lesson.features), lesson.class_count or 1)

    @property
    def rows(self) -> int:
        """How many the search uses. The winners may then be fitted to more."""
        affordable = self.seconds * 1e6 / (1_500 + 50 * self.columns + 50 * self.outputs)
        return min(self.table_rows, max(int(min(affordable, _MOST_ANSWERS / self.outputs)), 500))

    def scout(self) -> Learner:
        """Quick enough to try each transform with."""
        return self._boosting(0.02, leaves=12, rounds=50, pace=7.5, min_samples_leaf=min(20, self.rows // 8))

    def models(self) -> dict[str, Learner]:
        rows, for_classes = self.rows, self.outputs > 1
        # Each category may become a hundred columns.
        linear = self._logistic() if for_classes else _recipe("ridge", alpha=self.columns**0.5)
        learners: dict[str, Learner] = {
            "linear": FromCatalog(linear, max(rows // max(self.outputs // 8, 1), 500))
        }
        if rows < _FEWEST_ROWS:
            return learners
        learners["kernel"] = Smoother(self._centres(0.2, 1_000))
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
            "kernel": Smoother(self._centres(0.06, 300)),
        }

    def quantile(self, level: float) -> Learner:
        """A spread is seen through far more noise than a mean, so its trees are smaller."""
        leaf, leaves = round(self.rows**0.5), max(round(self.rows**0.25 / 1.5), 4)
        return self._boosting(0.04, leaves, 80, 5, min_samples_leaf=leaf, loss="quantile", quantile=level)

    def _logistic(self) -> Recipe:
        if self.outputs <= _MOST_NEWTON_CLASSES:
            return _recipe("logistic", C=0.3)
        # A step of Newton's method visits every pair of classes.
        return _recipe("logistic", C=0.3, solver="lbfgs", tol=1e-4, max_iter=100)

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

    def _centres(self, share: float, most: int) -> int:
        affordable = math.sqrt(share * self.seconds * 1e6 / ((FOLDS + 1) * self.rows * 2.5e-4))
        return max(min(int(affordable), most), 50)


def _recipe(estimator: EstimatorName, **params: JsonValue) -> Recipe:
    return Recipe(estimator=estimator, params=params)

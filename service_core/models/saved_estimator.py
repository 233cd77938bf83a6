"""A scikit-learn estimator in storage, with the evidence that it still answers as it did."""

import warnings
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from ..arrays import Floats
from ..errors import Conflict
from ..parts import Matrix, Part, Stored
from .feed import Table
from .soundness import require

Estimator = Any

_LIBRARIES = ("scikit-learn", "numpy", "skops")
_CHECK_ROWS = 32
_MOST_REFUSALS = 8


class SavedEstimator(Part):
    """Opening one loads scikit-learn, and raises `Conflict` unless the check rows get their old answers."""

    file: Annotated[NDArray[np.uint8], Stored(np.uint8)]
    """In skops's format."""
    versions: dict[str, str]
    check_rows: Matrix
    check_answers: Matrix

    _estimator: Estimator = None
    _tie_finders: list[Callable[..., Any]]

    @classmethod
    def of(cls, estimator: Estimator, values: Floats, **fields: Any) -> Self:
        """`values` are rows that the estimator answers."""
        from .skops_files import dump

        fields |= {
            "file": np.frombuffer(dump(estimator), np.uint8),
            "versions": library_versions(),
            "check_rows": spaced_rows(values, _CHECK_ROWS),
        }
        unsaved = cls.model_construct(**fields)
        unsaved._hold(estimator)
        return cls(check_answers=unsaved._steady_answers(fields["check_rows"]), **fields)

    @model_validator(mode="after")
    def _open(self) -> Self:
        from .skops_files import load

        if self._estimator is not None:  # Pydantic asks again whenever a part is put inside another.
            return self
        require(len(self.check_rows) == len(self.check_answers) > 0, "each check row needs an answer")
        try:
            with warnings.catch_warnings(action="ignore"):
                self._hold(load(self.file.tobytes()))
                answers = self._steady_answers(self.check_rows)
        except Exception as error:  # Another version's objects can fail in any way.
            raise model_changed(self.versions, f"does not load ({error})") from error
        if not agree(answers, self.check_answers):
            raise model_changed(self.versions, "gives other answers on its check rows")
        return self

    def answer(self, values: Floats) -> Floats:
        return answers_or_gaps(self._steady_answers, values, self.check_answers.shape[1])

    def _hold(self, estimator: Estimator) -> None:
        from .ties import tie_finders

        self._estimator, self._tie_finders = estimator, tie_finders(estimator)

    def _table(self, values: Floats) -> Table:
        # An estimator with `copy=False` writes to what it is given.
        return values.copy()

    def _steady_answers(self, values: Floats) -> Floats:
        answers = answers_of(self._estimator, self._table(values))
        if len(values) > 1 and self._tie_finders:
            with warnings.catch_warnings(action="ignore"):
                tied = np.any([find(values, self._table(values)) for find in self._tie_finders], axis=0)
            for row in np.flatnonzero(tied):
                answers[row] = answers_of(self._estimator, self._table(values[row : row + 1]))
        return answers


def answers_of(estimator: Estimator, table: Table) -> Floats:
    """[rows, 1] predictions, or [rows, classes] probabilities."""
    predict = getattr(estimator, "predict_proba", estimator.predict)
    with warnings.catch_warnings(action="ignore"):
        return np.array(predict(table), np.float64).reshape(len(table), -1)


def answers_or_gaps(answer: Callable[[Floats], Floats], values: Floats, outputs: int = 1) -> Floats:
    """NaN for a row that `answer` raises for, which halving the batch finds.

    One such row fails a request, so after a few the search ends, and the later rows are NaN too.
    `outputs` is the width of the result if no row is answered.
    """
    found: dict[int, Floats] = {}
    batches, refusals = [(0, len(values))] if len(values) else [], 0
    while batches and refusals < _MOST_REFUSALS:
        start, stop = batches.pop()
        try:
            found[start] = answer(values[start:stop])
            outputs = found[start].shape[1]
        except ArithmeticError, LookupError, TypeError, ValueError:
            if stop - start == 1:
                refusals += 1
            else:
                batches += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
    answers = np.full((len(values), outputs), np.nan)
    for start, batch in found.items():
        answers[start : start + len(batch)] = batch
    return answers


def agree(answers: Floats, expected: Floats) -> bool:
    """Whether two models' answers differ by rounding at most."""
    if answers.shape != expected.shape:
        return False
    return np.allclose(answers, expected, rtol=1e-12, atol=1e-9 * np.ptp(expected))


def spaced_rows(values: Floats, most: int) -> Floats:
    """At most `most` rows, from all through `values`."""
    return values[:: 1 + max(len(values) - 1, 0) // most]


def library_versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}


def model_changed(saved_under: dict[str, str], symptom: str, remedy: str = "calibrate again") -> Conflict:
    then, now = (
        ", ".join(f"{library} {number}" for library, number in versions.items())
        for versions in (saved_under, library_versions())
    )
    return Conflict(
        "model_changed",
        f"the model was saved under {then}, and under {now} it {symptom}; "
        f"{remedy}, or go back to the versions that saved it",
    )

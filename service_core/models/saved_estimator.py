"""A scikit-learn estimator in storage, with the evidence that it still answers as it did."""

import warnings
from importlib.metadata import version
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from ..arrays import Floats
from ..errors import Conflict
from ..parts import Matrix, Part, Stored
from .soundness import require

Estimator = Any

_LIBRARIES = ("scikit-learn", "numpy", "skops")
_CHECK_ROWS = 32


class SavedEstimator(Part):
    """Opening one loads scikit-learn, and raises `Conflict` unless the check rows get their old answers."""

    file: Annotated[NDArray[np.uint8], Stored(np.uint8)]
    """In skops's format."""
    versions: dict[str, str]
    check_rows: Matrix
    check_answers: Matrix

    _estimator: Estimator = None

    @classmethod
    def of(cls, estimator: Estimator, values: Floats) -> Self:
        """`values` are rows as the estimator takes them."""
        from .skops_files import dump

        check_rows = spaced_rows(values, _CHECK_ROWS)
        return cls(
            file=np.frombuffer(dump(estimator), np.uint8),
            versions=_versions(),
            check_rows=check_rows,
            check_answers=_steady_answers(estimator, check_rows),
        )

    @model_validator(mode="after")
    def _open(self) -> Self:
        from .skops_files import load

        if self._estimator is not None:  # Pydantic asks again whenever a part is put inside another.
            return self
        require(len(self.check_rows) == len(self.check_answers) > 0, "each check row needs an answer")
        try:
            with warnings.catch_warnings(action="ignore"):
                self._estimator = load(self.file.tobytes(), inputs=self.check_rows.shape[1])
                answers = self.answer(self.check_rows)
        except Exception as error:  # Another version's objects can fail in any way.
            raise self._changed(f"does not load ({error})") from error
        if not agree(answers, self.check_answers):
            raise self._changed("gives other answers on its check rows")
        return self

    def answer(self, values: Floats) -> Floats:
        return _steady_answers(self._estimator, values)

    def _changed(self, symptom: str) -> Conflict:
        then, now = (
            ", ".join(f"{library} {number}" for library, number in versions.items())
            for versions in (self.versions, _versions())
        )
        return Conflict(
            "model_changed",
            f"the model was saved under {then}, and under {now} it {symptom}; "
            "calibrate again, or go back to the versions that saved it",
        )


def answers_of(estimator: Estimator, values: Floats) -> Floats:
    """[rows, 1] predictions, or [rows, classes] probabilities."""
    predict = getattr(estimator, "predict_proba", estimator.predict)
    return np.asarray(predict(values), np.float64).reshape(len(values), -1)


def agree(answers: Floats, expected: Floats) -> bool:
    """Whether two models' answers differ by rounding at most."""
    if answers.shape != expected.shape:
        return False
    return np.allclose(answers, expected, rtol=1e-12, atol=1e-9 * np.ptp(expected))


def spaced_rows(values: Floats, most: int) -> Floats:
    """At most `most` rows, from all through `values`."""
    return values[:: 1 + (len(values) - 1) // most]


def _steady_answers(estimator: Estimator, values: Floats) -> Floats:
    # Matrix products round differently in batches of different sizes, which can change who is nearest.
    if hasattr(estimator, "coef_") or getattr(estimator, "_fit_method", None) == "brute":
        return np.concatenate([answers_of(estimator, row[np.newaxis]) for row in values])
    return answers_of(estimator, values)


def _versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}

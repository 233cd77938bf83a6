"""Split conformal calibrations: held-out scores that turn a model's outputs into intervals or sets."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field

from ..arrays import Floats, Integers
from ..parts import Part, Vector
from ..stats.conformal.rank import threshold
from ..tables.schema import Label
from .answers import Question, Results


def _sorted_and_finite(scores: Floats) -> Floats:
    if not np.isfinite(scores).all() or (np.diff(scores) < 0).any():
        raise ValueError("scores must be finite and sorted")
    return scores


SortedScores = Annotated[Vector, AfterValidator(_sorted_and_finite)]


class Intervals(Part):
    """The prediction, give or take a quantile of the absolute residuals."""

    when_unbounded: ClassVar[str] = "the interval is unbounded"
    outputs: ClassVar[int] = 1
    task: Literal["regression"] = "regression"
    score: Literal["absolute"] = "absolute"
    scores: SortedScores

    @classmethod
    def calibrate(cls, outputs: Floats, targets: Floats) -> Self:
        return cls(scores=np.sort(np.abs(targets - outputs[:, 0])))

    def results(self, outputs: Floats, question: Question) -> Results:
        prediction, radius = outputs[:, 0], threshold(self.scores, question.confidence)
        return {"prediction": prediction, "lower": prediction - radius, "upper": prediction + radius}


class Sets(Part):
    """Every label whose probability is high enough (least ambiguous sets; Sadinle et al. 2019)."""

    when_unbounded: ClassVar[str] = "the set holds every label"
    task: Literal["classification"] = "classification"
    score: Literal["lac"] = "lac"
    labels: tuple[Label, ...]
    scores: SortedScores

    @classmethod
    def calibrate(cls, probabilities: Floats, classes: Integers, labels: tuple[Label, ...]) -> Self:
        probabilities = _for_every_label(probabilities, len(labels))
        return cls(labels=labels, scores=np.sort(1 - probabilities[np.arange(len(classes)), classes]))

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def results(self, probabilities: Floats, question: Question) -> Results:
        """Each set lists its likeliest label first."""
        probabilities = _for_every_label(probabilities, len(self.labels))
        sizes = (1 - probabilities <= threshold(self.scores, question.confidence)).sum(axis=1)
        order = (-probabilities).argsort(axis=1, kind="stable")
        ranked = np.array(self.labels, dtype=object)[order[:, : sizes.max(initial=1)]].tolist()
        least = 0 if question.allow_empty else 1
        return {
            "prediction": [labels[0] for labels in ranked],
            "set": [labels[: max(size, least)] for labels, size in zip(ranked, sizes.tolist(), strict=True)],
        }


def _for_every_label(probabilities: Floats, count: int) -> Floats:
    """The labels that a user's model never saw come last, with probability 0."""
    unknown = count - probabilities.shape[1]
    return np.pad(probabilities, ((0, 0), (0, unknown))) if unknown else probabilities


Calibration = Annotated[Intervals | Sets, Field(discriminator="task")]

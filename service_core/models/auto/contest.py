"""Scoring held-out answers as the intervals or sets that they would give, and telling who won."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...stats.blending import winkler
from ...stats.conformal.set_scores import SET_SCORES, Tuning
from ...stats.warp import Warp
from ..tried import Choice, Subject, Tried


@dataclass(frozen=True)
class Contest:
    targets: Floats
    """On the scale of `warp`; or the codes of classes."""
    confidence: float
    warp: Warp | None = None

    def score(self, answers: Floats, scales: Floats | None = None) -> float:
        """Of [rows, outputs], with any [rows, 2] scales below and above. Less is better."""
        if answers.shape[1] > 1:
            scores = SET_SCORES["auto"].of(answers, Tuning())
            own = scores[np.arange(len(scores)), self.targets.astype(np.int64)]
            return float((scores <= np.quantile(own, self.confidence)).sum(axis=1).mean())
        errors = self.targets - answers[:, 0]
        if scales is None:
            reaches = np.quantile(errors, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
        else:
            own = np.abs(errors) / np.where(errors < 0, *scales.T)
            reaches = scales * [-1, 1] * np.quantile(own, self.confidence)
        ends = np.column_stack([answers + reaches, self.targets])
        lower, upper, targets = (self.warp.inverse(ends) if self.warp else ends).T
        score = winkler(lower, upper, targets, self.confidence)
        return np.inf if np.isnan(score) else score


def choice(of: Subject, scores: Mapping[str, float], winner: str, weights: Mapping[str, float]) -> Choice:
    others = {option: score for option, score in scores.items() if option != winner and np.isfinite(score)}
    reason = "nothing else suited these rows"
    if others:
        rival = min(others, key=others.__getitem__)
        reason = f"on held-out training rows it scored {scores[winner]:.4g}, and {rival} {others[rival]:.4g}"
        if scores[winner] > others[rival]:
            reason += ", which is within chance; a mixture is the steadier"
    tried = [Tried(option=name, score=score, weight=weights.get(name)) for name, score in scores.items()]
    return Choice(of=of, winner=winner, reason=reason, tried=tuple(tried))


def steady_winner(scores: Mapping[str, float], mixture: str, rows: int) -> str:
    """The `mixture`, unless another is better by more than the noise of so many rows."""
    best = min(scores, key=scores.__getitem__)
    return mixture if scores[mixture] <= scores[best] * (1 + rows**-0.5) else best

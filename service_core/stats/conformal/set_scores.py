"""How unlikely each label is, by a classifier's probabilities. Labels lie along the last axis."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...kernels import kernel
from .score_names import SetScoreName

# Each round of a row's hash waits for the one before, so several rows take turns.
_ROWS_ABREAST = 32


@dataclass(frozen=True)
class Tuning:
    draws: Floats | float = 1.0
    """For a randomised score, a uniform number for each row, shaped to broadcast over its labels."""
    penalty: float = 0.0
    free_labels: int = 0


@dataclass(frozen=True)
class SetScore:
    of: Callable[[Floats, Tuning], Floats]
    randomised: bool = False


def _least_ambiguous(probabilities: Floats, _: Tuning) -> Floats:
    """Sadinle, Lei and Wasserman, 2019."""
    return 1 - probabilities


def _beside_the_likeliest(probabilities: Floats, _: Tuning) -> Floats:
    """LAC for sets that are never empty: the likeliest label is in for free, so the others need less room."""
    scores = 1 - probabilities
    np.put_along_axis(scores, probabilities.argmax(axis=-1, keepdims=True), 0, axis=-1)
    return scores


def _adaptive(probabilities: Floats, tuning: Tuning) -> Floats:
    """The probability of the likelier labels, and a random share of the label's own (Romano et al., 2020).

    RAPS adds a penalty for each place past the first few (Angelopoulos et al., 2021).
    """
    order, ranked = _likeliest_first(probabilities)
    places = np.arange(1, ranked.shape[-1] + 1)
    penalties = tuning.penalty * np.maximum(places - tuning.free_labels, 0)
    return _by_label(order, ranked.cumsum(axis=-1) - (1 - tuning.draws) * ranked + penalties)


def _place(probabilities: Floats, _: Tuning) -> Floats:
    """1 for the likeliest label, 2 for the next. Labels that tie share the best of their places."""
    order, ranked = _likeliest_first(probabilities)
    places = np.where(np.diff(ranked, prepend=np.inf) < 0, np.arange(1.0, ranked.shape[-1] + 1), 0)
    return _by_label(order, np.maximum.accumulate(places, axis=-1))


def _likeliest_first(probabilities: Floats) -> tuple[NDArray[np.intp], Floats]:
    order = (-probabilities).argsort(axis=-1, kind="stable")
    return order, np.take_along_axis(probabilities, order, axis=-1)


def _by_label(order: NDArray[np.intp], ranked: Floats) -> Floats:
    scores = np.empty_like(ranked)
    np.put_along_axis(scores, order, ranked, axis=-1)
    return scores


SET_SCORES: dict[SetScoreName, SetScore] = {
    "lac": SetScore(_least_ambiguous),
    "aps": SetScore(_adaptive, randomised=True),
    "raps": SetScore(_adaptive, randomised=True),
    "top_k": SetScore(_place),
    "auto": SetScore(_beside_the_likeliest),
}


def uniform_draws(values: Floats, seed: int) -> Floats:
    """For each row of `values`, a number from 0 to 1 that depends on that row and the seed alone."""
    return _hash_rows(np.require(values, np.float64, ["C", "W"]), np.uint64(seed))


@kernel
def _hash_rows(values: Floats, seed: np.uint64) -> Floats:
    draws, states = np.empty(len(values)), np.empty(_ROWS_ABREAST, np.uint64)
    for start in range(0, len(values), _ROWS_ABREAST):
        rows, states[:] = values[start : start + _ROWS_ABREAST], seed
        for column in range(values.shape[1]):
            for row in range(len(rows)):
                # Equal numbers, and all gaps, must have equal bits.
                value = np.float64(np.inf if np.isnan(rows[row, column]) else rows[row, column] + 0.0)
                # A round of SplitMix64 (Steele, Lea and Flood, 2014).
                state = (states[row] + np.uint64(0x9E3779B97F4A7C15)) ^ value.view(np.uint64)
                state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                states[row] = state ^ (state >> np.uint64(31))
        for row in range(len(rows)):
            draws[start + row] = (states[row] >> np.uint64(11)) / 2.0**53
    return draws

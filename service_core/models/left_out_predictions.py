"""Each row's prediction by least squares or ridge fitted to all the others, at every penalty."""

import numpy as np

from ..arrays import Booleans, Floats
from ..stats.selection.leaving_out import without_each_row
from ..stats.selection.linear_fit import LEAST_SLACK, LinearFit
from .leave_one_out import changes_levels, gap_columns, too_wide
from .path_fits import PenaltyPath


def hat_suffices(path: PenaltyPath) -> bool:
    """Whether scaling and filling the columns without a row leaves its prediction as it was."""
    unchanged = not (path.standardized or path.has_gaps.any())
    return path.intercept and (unchanged or not path.alphas.any())


def by_leverages(targets: Floats, outputs: Floats, leverages: Floats) -> Floats:
    """Like `outputs` and `leverages`, [penalties, rows]. NaN for a row that all but fits itself."""
    slack = 1 - leverages
    if slack.min() < LEAST_SLACK:
        slack[slack < LEAST_SLACK] = np.nan
    predictions = outputs - targets
    predictions /= slack
    predictions += targets
    return predictions


def by_correction(path: PenaltyPath) -> Floats:
    """[penalties, rows], where each fit has its own scaling or filling. NaN where it takes a refit."""
    design, predictions = path.encoded_design, np.full((len(path.alphas), len(path.rows)), np.nan)
    if too_wide(design.values):
        return predictions
    gaps = gap_columns(design.steps, path.features, path.rows.values)
    intercept = path.intercept or not (np.ptp(path.targets) and design.values.any())
    fits = LinearFit.along(design.values, path.targets, path.alphas, intercept=intercept)
    for own, fit in zip(predictions, fits, strict=True):
        for block in without_each_row(fit, design.values, standardized=path.standardized, gaps=gaps):
            own[block.rows] = block.predictions
    return predictions


def changes_encoding(path: PenaltyPath) -> Booleans:
    """The rows that take a refit, whatever a shortcut says."""
    return changes_levels(path.design.steps, path.rows.values)


def by_refit(path: PenaltyPath, row: int) -> Floats:
    """[penalties]"""
    return np.asarray(path.refit(np.delete(np.arange(len(path.rows)), row), np.array([row]))[0])

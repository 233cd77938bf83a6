"""Each row's prediction by least squares or ridge fitted to all the others, at every penalty."""

import numpy as np

from ..arrays import Booleans, Floats
from ..stats.selection.leaving_out import errors_without_each_row
from ..stats.selection.linear_fit import LEAST_SLACK, LinearFit
from .leave_one_out import changes_levels, gap_columns, too_wide
from .path_fits import PathFit, PenaltyPath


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


def by_shortcut(fit: PathFit) -> Floats:
    """[penalties, rows], from the fit to them all. NaN where it takes a refit."""
    path, values = fit.path, fit.path.design.values
    corrected = not hat_suffices(path)
    if corrected and too_wide(values):
        return np.full((len(path.alphas), len(values)), np.nan)
    outputs = fit.predict(values).T
    if not corrected:
        for rows in fit.blocks(len(values)):
            outputs[:, rows] = by_leverages(path.targets[rows], outputs[:, rows], fit.leverages(values[rows]))
        return outputs
    errors = errors_without_each_row(
        (LinearFit.of(fit.root, fit.targets, penalty=each, intercept=False) for each in path.alphas.tolist()),
        (values - fit.means[:-1]) / fit.scales,
        path.targets,
        np.subtract(path.targets, outputs, out=outputs),
        np.hstack([fit.leverages(values[rows]) for rows in fit.blocks(len(values))]),
        standardized=path.standardized,
        gaps=gap_columns(path.design.steps, path.features, path.rows.values) if path.has_gaps.any() else (),
    )
    return np.subtract(path.targets, errors, out=errors)


def changes_encoding(path: PenaltyPath) -> Booleans:
    """The rows that take a refit, whatever a shortcut says."""
    return changes_levels(path.design.steps, path.rows.values)


def by_refit(path: PenaltyPath, row: int) -> Floats:
    """[penalties]"""
    return np.asarray(path.refit(np.delete(np.arange(len(path.rows)), row), np.array([row]))[0])

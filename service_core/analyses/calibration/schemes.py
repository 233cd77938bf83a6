"""From a request and its rows to the scheme by which scores will answer: the score, groups and promise."""

import numpy as np

from ...errors import Invalid, quoted
from ...models.blend import Blend
from ...models.committees import Committee
from ...predictors.calibration import Draw, Scheme
from ...predictors.groups import Groups
from ...predictors.intervals import Intervals
from ...predictors.sets import Sets
from .request import Bins, Bounds, Raps
from .split import Split

MAX_GROUPS = 10_000
# Every batch of feedback stores the thresholds of them all.
_MOST_ADAPTIVE_GROUPS = 1000
_FEWEST_ROWS_PER_VALUE = 3


def scheme_of(split: Split, committee: Committee | None) -> Scheme:
    """Without a `committee`, bins of the prediction are left out."""
    request, roles = split.request, split.roles
    drawn: Draw = "in_time" if roles.time else "groups" if roles.split_by else "rows"
    rule = _sets(split) if split.labels else _intervals(split, committee)
    groups = _groups(split, rule, committee)
    if request.tracked and groups and len(groups.keys) > _MOST_ADAPTIVE_GROUPS:
        raise Invalid(
            "too_many_groups",
            f"group_by: an adaptive predictor tracks {_MOST_ADAPTIVE_GROUPS:,} groups at most, and this "
            f'makes {len(groups.keys):,}; merge some, or set "adaptive": false',
        )
    return Scheme(
        rule=rule,
        method=request.method,
        groups=groups,
        assurance=request.assurance,
        drawn=drawn,
        confidence=request.confidence,
        tracked=request.tracked,
    )


def _intervals(split: Split, committee: Committee | None) -> Intervals:
    request, bounds = split.request, split.request.bounds or Bounds()
    if split.roles.group == split.roles.target:
        raise Invalid(
            "invalid_combination",
            "group_by: a new row's target is not known, so numbers cannot be grouped by it; "
            'for bins of the prediction, send {"bins": 5}',
        )
    warp = committee.lone.warp if committee and isinstance(committee.lone, Blend) else None
    return Intervals(
        score=request.score,
        transform=request.transform,
        warp=warp,
        least=bounds.lower,
        most=bounds.upper,
        ends_apart=bool(request.tracked) and request.score == "auto",
    )


def _sets(split: Split) -> Sets:
    request = split.request
    return Sets(
        score=request.score,
        labels=split.labels,
        per_class=split.roles.group == split.roles.target,
        seed=request.seed,
        last_codes=np.array(
            [len(each.levels) if each.type == "category" else np.inf for each in split.features]
        ),
        **(vars(request.raps or Raps()) if request.score == "raps" else {}),
    )


def _groups(split: Split, rule: Intervals | Sets, committee: Committee | None) -> Groups | None:
    asked, name = split.request.group_by, split.roles.group
    if asked is None or name == split.roles.target:
        return None
    column = None if name is None else split.roles.features.index(name)
    if not isinstance(asked, Bins):
        return _by_value(split, column or 0)
    if asked.edges:
        return Groups(kind="bins", column=column, keys=np.unique(asked.edges))
    rows = split.training.rows
    if column is not None:
        return Groups.by_bins(column, rows.values[:, column], asked.bins)
    if committee is None:
        return None
    return Groups.by_bins(None, rule.summary(committee.predict(rows.first(committee.inputs))), asked.bins)


def _by_value(split: Split, column: int) -> Groups:
    feature, values = split.features[column], split.calibration.rows.values[:, column]
    groups = Groups.by_value(column, values)
    count = len(groups.keys)
    if count > MAX_GROUPS or (
        feature.type != "category" and count > max(len(values) / _FEWEST_ROWS_PER_VALUE, 20)
    ):
        raise Invalid(
            "too_many_groups",
            f"group_by: {quoted(feature.name)} has {count:,} values in {len(values):,} calibration rows. "
            f"Groups need rows to share, and may be {MAX_GROUPS:,} at most; for ranges, send "
            f'{{"column": {quoted(feature.name)}, "bins": 5}}',
        )
    return groups

"""The report: how a predictor does on rows that did not set the threshold they are judged by."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import concerning, quoted
from ...predictors.answers import USUAL_CONFIDENCES
from ...predictors.calibration import Calibration
from ...predictors.intervals import Intervals
from ...predictors.observed import Verdicts
from ...predictors.predictor import Predictor
from ...predictors.report import JudgedInterval, JudgedSet, Level, Performance, Report, Slice, Span
from ...shapes import Notice
from ...stats import coverage
from ..samples import Sample
from .examples import drawn_for_examples, judged_rows, size_histogram
from .request import CalibrationRequest
from .slices import Slicing, slicings
from .split import Split
from .textbook import textbook_verdicts
from .trials import Scored, Trial, in_turn, on_test, random_parts

_ALARM = 0.01
_MOST_WARNINGS = 4


def judge(predictor: Predictor, split: Split, scored: Scored) -> tuple[Report, list[Notice]]:
    request, calibration = split.request, predictor.calibration
    sample, field = (split.test, "test_dataset") if split.test else (scored.sample, request.calibration_field)
    confidences = sorted({*USUAL_CONFIDENCES, request.confidence})
    parts = random_parts(len(sample), request.seed)
    with concerning(field):
        trials = on_test(predictor, sample) if split.test else in_turn(calibration, scored, parts)
        summary, verdicts, examples = _verdicts(calibration, trials, sample, confidences, request)
    rule = calibration.rule
    textbook = (
        textbook_verdicts(split, rule, sample, parts, confidences) if isinstance(rule, Intervals) else None
    )
    overall = [
        Level(
            **_figures(verdicts[confidence], confidence),
            confidence=confidence,
            true_coverage=_true_coverage(calibration, confidence),
            normal_theory=textbook and Performance(**_figures(textbook[confidence], confidence)),
        )
        for confidence in confidences
    ]
    cuts = list(slicings(split, calibration, sample, field, summary))
    luck = calibration.count if split.test else None
    slices, warnings = _slices(cuts, verdicts[request.confidence], request.confidence, luck)
    report = Report(
        training_rows=len(split.training),
        calibration_rows=calibration.count,
        unseen_by_model="ensured" if split.fitted_here else "assumed",
        judged_on="test_dataset" if split.test else "calibration_rows",
        right_by_construction=not split.test,
        confidence=request.confidence,
        overall=overall,
        slices=slices,
        examples=tuple(examples),
        sizes=size_histogram(calibration, verdicts[request.confidence]),
    )
    drift = _drift(verdicts[request.confidence], request.confidence, luck) if luck else []
    return report, predictor.shortfalls() + drift + warnings


def _verdicts(
    calibration: Calibration,
    trials: Iterator[Trial],
    sample: Sample,
    confidences: Sequence[float],
    request: CalibrationRequest,
) -> tuple[Floats, dict[float, Verdicts], list[JudgedInterval | JudgedSet]]:
    summary, examples, drawn = np.empty(len(sample)), [], drawn_for_examples(len(sample), request.seed)
    verdicts = {each: Verdicts.empty(len(sample)) for each in confidences}
    is_drawn = np.bincount(drawn, minlength=len(sample)) > 0
    rule, demands = calibration.rule, {each: calibration.cut(each).demand for each in confidences}
    for runs, scores, blocks in trials:
        limits = {each: rule.limits(runs, scores, demand, "both") for each, demand in demands.items()}
        for observed, places in blocks:
            summary[places], targets = rule.summary(observed.outputs), sample.targets[places]
            for confidence, whole in verdicts.items():
                whole.fill(places, rule.judge(observed, limits[confidence], targets))
            if (shown := np.flatnonzero(is_drawn[places])).size:
                examples += judged_rows(
                    rule, observed.take(shown), limits[request.confidence], targets[shown]
                )
    return summary, verdicts, examples


def _figures(verdicts: Verdicts, confidence: float) -> dict[str, Any]:
    rows, covered = len(verdicts.covered), int(verdicts.covered.sum())
    size, miss = float(verdicts.sizes.mean()), float(verdicts.misses.mean())
    lower, upper = coverage.exact_interval(covered, rows)
    figures = {"rows": rows, "coverage": covered / rows, "coverage_interval": Span(lower=lower, upper=upper)}
    if math.isnan(miss):
        return figures | {"mean_set_size": size}
    return (
        figures | {"mean_width": size, "winkler": size + 2 / (1 - confidence) * miss}
        if size < math.inf
        else figures
    )


def _true_coverage(calibration: Calibration, confidence: float) -> Span | None:
    if calibration.method != "split" or calibration.drawn == "in_time":
        return None
    limit, counts = calibration.cut(confidence).limits[1], calibration.runs.counts
    if limit is None or not (bounded := np.flatnonzero(limit.ranks <= counts)).size:
        return Span(lower=1, upper=1)
    smallest = bounded[counts[bounded].argmin()]
    count, rank = int(counts[smallest]), int(limit.ranks[smallest])
    inside = 2 * rank - count - 1 if calibration.rule.tails("both") == 2 else rank
    lower, upper = coverage.true_coverage_range(inside, count)
    return Span(lower=lower, upper=upper)


def _slices(
    cuts: list[Slicing], verdicts: Verdicts, confidence: float, luck: int | None
) -> tuple[list[Slice], list[Notice]]:
    """`luck` is the number of scores, if the judged rows do not share the threshold's good or bad luck."""
    found = [(cut, code, verdicts.take(own)) for cut in cuts for code, own in cut.places()]
    covered, rows = np.array([(own.covered.sum(), len(own.covered)) for _, _, own in found]).T
    counts = None
    if luck:
        counts = np.array([luck if cut.counts is None else cut.counts[code] for cut, code, _ in found])
    p_values = coverage.holm(coverage.chance_of_so_few(covered, rows, confidence, counts))
    slices, warnings, start = [], [], 0
    for cut in cuts:
        span = slice(start, start := start + len(cut.names))
        if not (cut.asked or (p_values[span] < _ALARM).any()):
            continue
        own = [
            Slice(
                **_figures(each, confidence),
                kind=cut.kind,
                by=cut.by,
                value=cut.names[code],
                p_value=p,
                short=p < _ALARM,
            )
            for (_, code, each), p in zip(found[span], p_values[span].tolist(), strict=True)
        ]
        slices += own
        if short := [each for each in own if each.short]:
            warnings.append(
                _uneven(min(short, key=lambda each: each.coverage), len(short), confidence, cut.remedy)
            )
    return slices, warnings[:_MOST_WARNINGS]


def _uneven(worst: Slice, count: int, confidence: float, remedy: str) -> Notice:
    others = f" ({count - 1:,} more of its slices are short too)" if count > 1 else ""
    message = (
        f"at a confidence of {confidence}, coverage is {worst.coverage:.0%} in the {worst.rows:,} rows where "
        f"{quoted(worst.by)} is {quoted(worst.value)}{others}; {remedy}"
    )
    return Notice(code="uneven_coverage", message=message)


def _drift(verdicts: Verdicts, confidence: float, count: int) -> list[Notice]:
    covered, rows = np.array([verdicts.covered.sum()]), np.array([len(verdicts.covered)])
    if coverage.chance_of_so_few(covered, rows, confidence, np.array([count]))[0] >= _ALARM:
        return []
    message = (
        f"at a confidence of {confidence}, only {verdicts.covered.mean():.1%} of the test rows are covered, "
        "which is beyond chance: they are unlike the calibration rows. Calibrate on rows like those that "
        "will be asked about"
    )
    return [Notice(code="drifted", message=message)]

"""How a predictor did on rows that did not set the threshold they were judged by."""

from typing import Literal

from ..histograms import Histogram
from ..shapes import Notice, Told
from ..tables.schema import Label

SliceKind = Literal["prediction", "class", "group", "time"]


class Span(Told):
    lower: float
    upper: float


class Performance(Told):
    rows: int
    coverage: float
    coverage_interval: Span
    """A 95% interval for the coverage of these thresholds (Clopper and Pearson)."""
    mean_width: float | None = None
    """Null for sets, and where an interval is unbounded."""
    winkler: float | None = None
    """The mean of the width plus 2 / α times any miss. Less is better."""
    mean_set_size: float | None = None


class Level(Performance):
    confidence: float
    true_coverage: Span | None
    """Where the true coverage lies for 90% of calibration sets of this size, or of the smallest group's."""
    normal_theory: Performance | None = None
    """For least squares, the textbook interval on the same rows."""


class Slice(Performance):
    by: str
    """`prediction`, or a column's name."""
    kind: SliceKind
    value: str | None
    """Null for a missing value."""
    p_value: float
    """The chance of coverage this low if the slice were covered as asked, corrected by Holm's method."""
    short: bool


class JudgedInterval(Told):
    truth: float
    prediction: float | None
    lower: float | None
    """Null if unbounded."""
    upper: float | None


class JudgedSet(Told):
    truth: Label | None
    """Null for a class that the predictor does not have."""
    set: list[Label]
    """Its ten likeliest labels at most."""
    size: int
    covered: bool


class Report(Told):
    training_rows: int
    calibration_rows: int
    unseen_by_model: Literal["ensured", "assumed"]
    """That the model never saw the calibration rows. Of your own model, only you can be sure."""
    judged_on: Literal["test_dataset", "calibration_rows"]
    """Calibration rows are judged a tenth at a time, by thresholds from the other rows."""
    right_by_construction: bool
    """Whether the overall coverage is bound to agree with the confidence. The slices are evidence even so."""
    confidence: float
    """The one at which the slices are judged."""
    overall: list[Level]
    slices: list[Slice]
    examples: tuple[JudgedInterval | JudgedSet, ...] = ()
    """Up to 200 of the judged rows, drawn at random and answered at `confidence`, without their features."""
    sizes: Histogram | None = None
    """Of all the judged rows' bounded widths, or numbers of labels, at `confidence`."""
    warnings: tuple[Notice, ...] = ()
    """The calibration's, kept for whoever meets the predictor without its job."""

"""What a bootstrap answers. What does not exist is null."""

from ...histograms import Histogram
from ...shapes import Notice, Told
from ...tables.schema import Label
from .request import Resampling


class Ends(Told):
    lower: float | None
    upper: float | None


class Interval(Ends):
    monte_carlo_error: Ends
    """How far each end would stray with another seed, as a standard deviation."""


class BootstrapIntervals(Told):
    percentile: Interval | None = None
    basic: Interval | None = None
    normal: Interval | None = None
    """Corrected for bias."""
    bca: Interval | None = None
    studentized: Interval | None = None


class FormulaInterval(Ends):
    standard_error: float | None


class JackknifeEstimate(Told):
    standard_error: float | None
    bias: float | None


class BootstrapEstimate(Told):
    name: str
    estimate: float | None
    standard_error: float | None = None
    bias: float | None = None
    intervals: BootstrapIntervals = BootstrapIntervals()
    jackknife: JackknifeEstimate | None = None
    wald: FormulaInterval | None = None
    """A coefficient's error if the model is right."""
    sandwich: FormulaInterval | None = None
    """A coefficient's error in large samples, even if the model is wrong."""
    failed_replicates: int = 0
    """Those in which it does not exist. They count in nothing else."""
    histogram: Histogram | None = None


class AtRow(Told):
    fitted_mean: BootstrapEstimate
    """Its intervals are for the model's mean at this row, and will not hold a new target."""
    new_target: Ends | None
    """The residual bootstrap's prediction interval. It assumes that the noise is the same everywhere."""


class Bootstrap(Told):
    rows: int
    replicates: int
    confidence: float
    resampling: Resampling
    estimates: list[BootstrapEstimate]
    modelled_class: Label | None
    """The label whose log-odds a logistic model's coefficients are of."""
    at: list[AtRow]
    seed: int
    warnings: list[Notice]

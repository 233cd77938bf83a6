"""A model's coefficients as the subject of a bootstrap."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from ...arrays import Floats, Integers
from ...errors import Invalid
from ...models.recipes import Recipe
from ...stats.bootstrap.bases import Basis, pieces
from ...stats.bootstrap.refits import Refits
from ...stats.bootstrap.regressions import Regression
from ...stats.bootstrap.resampling import Resampler
from ...stats.bootstrap.responses import GAUSSIAN
from .observations import Observations
from .request import BootstrapRequest
from .result import BootstrapEstimate
from .specification import Specification
from .subjects import Reading, about_undefined
from .terms import Terms

MAX_COEFFICIENTS = 1_000
MAX_CELLS = 100_000_000
_NEWTON_STEPS = 5


class Coefficients:
    def __init__(self, request: BootstrapRequest, table: pl.DataFrame) -> None:
        self._request = request
        self._model = model = Specification.of(request.model or Recipe(estimator="linear"))
        if request.resampling.scheme == "residuals" and model.response is not GAUSSIAN:
            raise Invalid(
                "invalid_combination",
                'resampling: only a linear model\'s residuals can stand in for one another; resample "rows"',
            )
        self._seen = seen = Observations.of(request, table, model.response)
        self._terms = terms = Terms(seen.features, model.degree, model.intercept)
        if terms.count > (most := min(MAX_COEFFICIENTS, MAX_CELLS // len(seen.sample))):
            raise Invalid(
                "too_many_columns",
                f"the model has {terms.count:,} coefficients, and for {len(seen.sample):,} rows the limit is "
                f"{most:,}; list fewer `features`, leave out categories with many levels, or lower the "
                "degree",
            )
        if not model.intercept and not seen.sample.rows.values.any():
            raise Invalid("no_features", "every feature is constant at 0 and there is no intercept to fit")
        terms.check_size(seen.sample, seen.at)

    @property
    def positions(self) -> Integers:
        return self._seen.sample.positions

    @property
    def cost(self) -> tuple[int, int]:
        rows, width, at = len(self.positions), self._terms.count, len(self._seen.at)
        step = rows * (10 + 2 * width + width**2 // 40) + width**2 * (width // 3 + 30 + at // 10) + 2_000
        steps = 2 if self._model.response is GAUSSIAN else _NEWTON_STEPS
        return steps * step, width + 2 * at

    @cached_property
    def names(self) -> list[str]:
        names: dict[str, None] = {}
        for name in (*self._terms.names, *(f"at[{row}]" for row in range(len(self._seen.at)))):
            # A column may itself be called "intercept" or "x^2".
            while name in names:
                name += "'"
            names[name] = None
        return list(names)

    def influences(self) -> Iterator[Floats]:
        model, basis = self._regression, self._regression.basis
        # A penalised fit has no inverse, and each coefficient goes by its own column.
        breads = basis.contrasts if model.penalty else basis.contrasts @ model.whole.inverses[0]
        for piece in pieces(len(breads), len(basis.values) // 8):
            yield from (breads[piece] @ basis.values.T * model.residuals)[:, np.newaxis]

    def estimand(self, resampler: Resampler) -> Refits:
        of_residuals = self._request.resampling.scheme == "residuals"
        return Refits(self._regression, self._terms.count, resampler, of_residuals)

    def read(self, estimates: list[BootstrapEstimate], replicates: Floats, resampler: Resampler) -> Reading:
        from .formulas import at_rows, with_formulas
        from .model_doubts import about_model

        count, confidence = self._terms.count, self._request.confidence
        estimates = with_formulas(estimates, self.estimand(resampler), confidence)
        doubts = about_model(self._regression, estimates[:count], resampler.units // resampler.block)
        at = at_rows(estimates[count:], replicates[:, len(estimates) :], confidence)
        undefined = about_undefined(estimates[count:], "the dataset's rows do not determine the mean there")
        warnings = [*self._seen.warnings, *doubts, *undefined]
        return Reading(estimates[:count], at, warnings, self._seen.modelled_class)

    @cached_property
    def _regression(self) -> Regression:
        sample, model = self._seen.sample, self._model
        columns = self._terms.columns(sample.rows.values, self._seen.at, penalised=bool(model.penalty))
        basis = (Basis.scaled if model.penalty else Basis.orthonormal)(*columns)
        return Regression(basis, sample.targets, model.response, model.penalty)

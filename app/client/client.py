"""The one object that a caller needs.

Methods import their own requests and results, since building those models is much of a short script's time.
"""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, overload

from pydantic_core import to_json

from service_core.predictors.answers import Summary
from service_core.shapes import Notice

from .analysis import Analyst
from .asking import address, checked
from .connection import Connection
from .errors import ServiceError, warn
from .jobs import Jobs
from .models import Models
from .predictions import Answer, Asker
from .resources import Datasets, File, Predictors, replacing
from .tables import Elsewhere, Table

if TYPE_CHECKING:
    import polars as pl

    from service_core.analyses.calibration.result import Calibrated
    from service_core.predictors.feedback_terms import Recalibrated, Receipt
    from service_core.predictors.live_coverage import LiveCoverage

    from .results import Bootstrapped, CrossValidated, Scored


class Client:
    """A giveortake service. A method's `options` are the other fields of its request, and the reader's."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 600,
        retry_seconds: float = 30,
        progress: bool = True,
        on_warning: Callable[[Notice], None] = warn,
    ) -> None:
        """`url` and `api_key` default to GIVEORTAKE_URL and GIVEORTAKE_API_KEY. Nothing is sent yet."""
        url = url or os.environ.get("GIVEORTAKE_URL") or "http://127.0.0.1:8000"
        key = os.environ.get("GIVEORTAKE_API_KEY", "") if api_key is None else api_key
        self._connection = connection = Connection(url, key.strip(), timeout, retry_seconds, on_warning)
        self.datasets = Datasets(connection)
        self.predictors = Predictors(connection)
        self.jobs = Jobs(connection, progress)
        self.models = Models(connection, self.jobs)
        self._analyst = Analyst(connection, self.datasets, self.models, self.jobs)
        self._asker = Asker(connection, self.predictors)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def calibrate(
        self, table: Table, target: Any, *, name: str, model: Any = None, **options: Any
    ) -> Calibrated:
        """Publish a predictor. `target` is a column's name, or its values.

        `model` is an estimator's name, a fitted model, a model's file or id, or the request's own form.
        """
        from service_core.analyses.calibration.request import CalibrationRequest
        from service_core.analyses.calibration.result import Calibrated

        fields = options | {"dataset": table, "target": target, "name": name, "model": model}
        return self._analyst.run("/calibrations", CalibrationRequest, Calibrated, fields)

    def cross_validate(self, table: Table, target: Any, candidates: Any, **options: Any) -> CrossValidated:
        """Compare `candidates`, each given as a calibration's `model` is, on the same folds."""
        from service_core.analyses.cross_validation.request import CrossValidationRequest

        from .results import CrossValidated

        fields = options | {"dataset": table, "target": target, "candidates": candidates}
        return self._analyst.run("/cross-validations", CrossValidationRequest, CrossValidated, fields)

    def bootstrap(
        self, table: Table, statistics: str | list[str] | None = None, **options: Any
    ) -> Bootstrapped:
        """Intervals for `statistics`; or, with a `target`, for a model's coefficients."""
        from service_core.analyses.bootstrap.request import BootstrapRequest

        from .results import Bootstrapped

        fields = options | {
            "dataset": table,
            "statistics": [statistics] if isinstance(statistics, str) else statistics,
        }
        return self._analyst.run("/bootstraps", BootstrapRequest, Bootstrapped, fields)

    @overload
    def predict(self, name: str, table: Elsewhere, **options: Any) -> pl.DataFrame: ...
    @overload
    def predict[Frame](self, name: str, table: Frame, **options: Any) -> Frame: ...
    def predict(self, name: str, table: Any, **options: Any) -> Any:
        """An interval or a set for each row, as the kind of table that came. An unbounded end is infinite."""
        return self.answer(name, table, **options).results

    @overload
    def answer(self, name: str, table: Elsewhere, **options: Any) -> Answer[pl.DataFrame]: ...
    @overload
    def answer[Frame](self, name: str, table: Frame, **options: Any) -> Answer[Frame]: ...
    def answer(self, name: str, table: Any, **options: Any) -> Answer[Any]:
        """What `predict` gives, with the guarantee, the warnings and the state beside it."""
        return self._asker.answer(name, table, options)

    def predict_to_file(self, name: str, table: Table, file: File, **options: Any) -> Summary:
        """Write the results in the format that the file's ending names, without holding them in memory."""
        return self._asker.write(name, table, file, options)

    def score(self, name: str, table: Table, **options: Any) -> Scored:
        """Predict as a job, which stores the results as a dataset."""
        from service_core.analyses.scoring.request import ScoringRequest

        from .results import Scored

        fields = options | {"predictor": name, "dataset": table}
        return self._analyst.run("/scorings", ScoringRequest, Scored, fields)

    def feedback(
        self, name: str, table: Table, target: Any = None, *, ids: Any = None, **options: Any
    ) -> Receipt:
        """Send rows with their true values, which are in the table unless `target` holds them."""
        return self._asker.feed(name, table, target, ids, options)

    def coverage(
        self, name: str, *, confidence: float | None = None, version: int | None = None
    ) -> LiveCoverage:
        """How a version has done on its feedback."""
        from service_core.predictors.live_coverage import LiveCoverage

        query = {"confidence": confidence, "version": version}
        return self._connection.read(
            LiveCoverage, "GET", address("predictors", name, "coverage"), query=query
        )

    def report(
        self,
        subject: str | Calibrated | CrossValidated | Bootstrapped,
        file: File,
        *,
        version: int | None = None,
        title: str | None = None,
    ) -> None:
        """Write one HTML file that needs no network, of a result, a job's id or a predictor's name."""
        from service_core.analyses.calibration.result import Calibrated

        if isinstance(subject, Calibrated):
            version, subject = version or subject.version, subject.predictor
        key = subject if isinstance(subject, str) else subject.job
        kind = "jobs" if re.fullmatch("job_[0-9a-f]{23}", key) else "predictors"
        if kind == "jobs" and version is not None:
            raise ServiceError("invalid_request", f"version is for a predictor, and {key} is a job")
        with replacing(file) as draft:
            query = {"version": version, "title": title}
            self._connection.send("GET", address(kind, key, "report"), query=query, into=draft)

    def recalibrate(self, name: str, **options: Any) -> Recalibrated:
        """A new version, from the same models and recent feedback."""
        from service_core.predictors.feedback_terms import Recalibrated, RecalibrationRequest

        body = to_json(checked(RecalibrationRequest, options))
        return self._connection.read(
            Recalibrated, "POST", address("predictors", name, "recalibrate"), body=body
        )

"""Users' scikit-learn models on real tables, and the way from one to the model that serves it."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from service_core.models.artifacts.converting import file_of
from service_core.models.artifacts.formats import bind
from service_core.tables.rows import RowReader
from service_core.tables.schema import Feature
from tests.real_tables import real_table

TARGETS = {"diamonds": "price", "ames": "Sale_Price", "credit": "Status", "penguins": "species"}
NUMBERS, TEXTS = make_column_selector(dtype_include="number"), make_column_selector(dtype_exclude="number")


@cache
def _shuffled(name):
    table = real_table(name).sample(fraction=1, shuffle=True, seed=0).head(500)
    return pd.DataFrame(table.to_dict(as_series=False))


def split(name):
    """Training rows, their targets, and other rows."""
    table = _shuffled(name).copy()
    targets, count = table.pop(TARGETS[name]), len(table) // 2
    return table[:count], targets[:count], table[count:]


def encoder(**options):
    """What most tutorials put before an estimator."""
    one_hot = OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), NUMBERS),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot), TEXTS),
        **options,
    )


def fit(estimator, table, targets):
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(table, targets)


def own_answers(estimator, table):
    with warnings.catch_warnings(action="ignore"):
        predict = getattr(estimator, "predict_proba", estimator.predict)
        return np.reshape(predict(table), (len(table), -1))


def artifact_of(estimator):
    return file_of(estimator).read()


def features_of(artifact, table):
    """For a dataset like `table`, where true and false are a category."""
    features = []
    for position, each in enumerate(artifact.signature.inputs):
        cell = table[each.name].iloc[0] if each.name else np.asarray(table)[0, position]
        seen = {"type": "category", "levels": ("false", "true")} if isinstance(cell, bool | np.bool) else {}
        features.append(each.feature(Feature(name=each.name or f"x{position}", **{"type": "number"} | seen)))
    return features


def rows_of(features, table):
    """As they would come in a request."""
    table = (
        table[[each.name for each in features]] if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    )
    return RowReader(features).read(table.astype(object).where(table.notna(), None).to_numpy().tolist())


def served(estimator, table):
    """The artifact, the model that it binds to on `table`, and the rows of `table`."""
    artifact = artifact_of(estimator)
    features = features_of(artifact, table)
    rows = rows_of(features, table)
    return artifact, bind(artifact, features, rows), rows


def assert_same(answers, expected):
    np.testing.assert_allclose(answers, expected, rtol=1e-9, atol=1e-9 * np.abs(expected).max())

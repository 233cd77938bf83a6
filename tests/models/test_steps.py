import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import preprocessing
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from service_core.models.encoding import Design, add_products
from service_core.models.steps import Indicate, Lookup, Rescale

from .tables import mixed_rows, numbers, rows_of

VALUES, _ = mixed_rows(0, 200)


def test_rescale_matches_imputer_and_standard_scaler_to_the_bit():
    pipeline = make_pipeline(SimpleImputer(), preprocessing.StandardScaler()).fit(VALUES)
    imputer, scaler = pipeline
    step = Rescale.of(4, np.arange(4), fill=imputer.statistics_, shift=scaler.mean_, scale=scaler.scale_)
    assert_array_equal(step.apply(VALUES), pipeline.transform(VALUES))


def test_rescale_matches_min_max_scaler_to_the_bit():
    scaler = preprocessing.MinMaxScaler().fit(VALUES)
    step = Rescale.of(4, np.arange(4), factor=scaler.scale_, shift=-scaler.min_)
    assert_array_equal(step.apply(VALUES), scaler.transform(VALUES))


def test_indicate_matches_one_hot_encoder():
    encoder = preprocessing.OneHotEncoder(sparse_output=False).fit(VALUES[:, [3]])
    [levels] = encoder.categories_
    step = Indicate(inputs=4, columns=np.full(len(levels), 3), levels=levels)
    assert_array_equal(step.apply(VALUES), np.column_stack([VALUES, encoder.transform(VALUES[:, [3]])]))


@pytest.mark.parametrize("seen_rows", [1, 2, 5, 30, 200])
def test_lookup_matches_ordinal_encoder(seen_rows):
    values = np.nan_to_num(VALUES)
    encoder = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    tables = encoder.fit(values[:seen_rows]).categories_
    step = Lookup(
        inputs=4,
        columns=np.arange(4),
        bounds=np.cumsum([0, *map(len, tables)]),
        keys=np.concatenate(tables),
        replacements=np.concatenate([np.arange(len(keys)) for keys in tables]),
        otherwise=np.full(4, -1),
    )
    assert_array_equal(step.apply(values), encoder.transform(values))


@pytest.mark.parametrize("degree", [1, 2, 4])
def test_products_match_polynomial_features_to_the_bit(degree):
    values = np.nan_to_num(VALUES)
    expected = preprocessing.PolynomialFeatures(degree, include_bias=False).fit_transform(values)
    assert_array_equal(add_products(Design.of(numbers(4), rows_of(values)), degree).values, expected)

"""A warning stands wherever something is dropped or null, and nowhere else."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from service_core.errors import Invalid
from tests.bootstrap.modelling import asking, each, mixed
from tests.bootstrap.running import bootstrap, codes

TABLE, ROW = mixed(), pl.int_range(120)


@pytest.mark.parametrize("asked", [{"statistics": ["mean(x)"]}, asking("linear")])
@pytest.mark.parametrize("scheme", ["strata", "clusters", "blocks"])
def test_rows_without_the_schemes_column_are_dropped_and_counted(scheme, asked):
    asked = asked | {"resampling": {"scheme": scheme, "column": "unit"}, "replicates": 100}
    table = TABLE.with_columns(pl.when(ROW % 10 > 0).then("unit"))
    result = bootstrap(table, **asked)
    assert result["estimates"] == bootstrap(table.drop_nulls(), **asked)["estimates"]
    assert "12 of 120 rows" in result["warnings"][0]["message"]
    with pytest.raises(Invalid, match='no row has a value of "unit"'):
        bootstrap(TABLE.with_columns(unit=float("nan")), **asked)


@pytest.mark.parametrize(
    "asked",
    [
        {"statistics": ["median(x)"]},
        {"statistics": ["mean(x)"], "resampling": {"scheme": "blocks", "block_length": 3}},
        asking("ridge"),
    ],
)
def test_a_null_studentized_interval_is_explained(asked):
    result = bootstrap(TABLE, **asked, replicates=200)
    assert not any(each(result, "intervals", "studentized"))
    assert "no_studentized" in codes(result)


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), (False, True), (1, 2)])
def test_the_modelled_class_is_a_field_with_the_labels_type(labels):
    result = bootstrap(TABLE.with_columns(flag=pl.Series(labels).gather(TABLE["flag"])), **asking("logistic"))
    assert (repr(result["modelled_class"]), codes(result)) == (repr(labels[1]), set())


def test_a_short_series_is_named_and_one_without_memory_is_not():
    noise = np.random.default_rng(0).normal(size=(2, 200))
    table = pl.DataFrame({"slow": lfilter([1], [1, -0.6], noise[0]), "quick": noise[1]})
    result = bootstrap(table, statistics=["mean(quick)", "mean(slow)"], resampling="blocks")
    [message] = [own["message"] for own in result["warnings"] if own["code"] == "short_series"]
    assert "mean(slow)" in message
    assert "mean(quick)" not in message


def test_an_aliased_term_is_explained_once():
    asked = {"target": "y", "features": ["x", "twice"]}
    assert codes(bootstrap(TABLE.with_columns(twice=2 * pl.col("x")), **asked)) == {"rank_deficient"}

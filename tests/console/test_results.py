"""Each kind of result, in the page and in its report, on a narrow screen."""

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.real_tables import real_table
from tests.service import ok

pytestmark = pytest.mark.system

LINEAR = {"estimator": "linear"}


@pytest.fixture(autouse=True)
def narrow_and_dark(tab):
    tab.page.set_viewport_size({"width": 360, "height": 740})
    tab.page.emulate_media(color_scheme="dark")


@pytest.fixture(scope="module")
def cars(keyed):
    return keyed.upload(real_table("auto").select("mpg", "horsepower", "weight", "year"))


def in_page_and_report(tab, folder, charts, *texts):
    """The traces, which must be the same in both."""
    found = []
    for look in (lambda: None, lambda: tab.open_report(folder)):
        look()
        for text in texts:
            tab.sees(text)
        found.append(tab.drawn(charts))
        assert tab.fits()
        assert not any(word in tab.page.inner_text("main") for word in ("NaN", "[object"))
    assert found[0] == found[1]
    return found[0]


def last_result(keyed):
    return ok(keyed.api.get("/jobs"))["items"][0]["result"]


def test_an_error_curve_marks_both_choices(tab, keyed, cars, tmp_path):
    tab.open(f"datasets/{cars}")
    tab.start("Cross-validate", Target="mpg", Compare="Lasso penalties")
    traces = in_page_and_report(tab, tmp_path, 1, "is the simplest within one standard error", "BIC picks #")
    result = last_result(keyed)
    for name, choice in (("Best", "best"), ("One-standard-error choice", "one_standard_error")):
        chosen = result["candidates"][result[choice]]
        assert traces[name]["x"] + traces[name]["y"] == [chosen["model"]["params"]["alpha"], chosen["error"]]
    assert max(traces["± one standard error"]["y"]) == max(
        each["error"] + each["standard_error"] for each in result["candidates"]
    )


def test_subsets_rivals_and_a_score_where_higher_is_better(tab, keyed, cars, tmp_path):
    candidates = [LINEAR | {"grid": {"features": "all_subsets"}}, {"estimator": "decision_tree"}]
    job = ok(
        keyed.start_job("/cross-validations", dataset=cars, target="mpg", candidates=candidates, loss="r2")
    )
    tab.open(f"jobs/{job['id']}")
    curve = in_page_and_report(tab, tmp_path, 2, "by number of features", "Models side by side")["Held out"]
    assert curve["x"] == [1, 2, 3]
    assert curve["y"][0] == max(each["error"] for each in job["result"]["candidates"][:3])


def test_coefficients_have_wald_beside_bootstrap(tab, keyed, cars, tmp_path):
    tab.open(f"datasets/{cars}")
    tab.start("Bootstrap a model", Target="mpg")
    traces = in_page_and_report(tab, tmp_path, 2, "3 of 4 coefficients", "Wald SE")
    year = last_result(keyed)["estimates"][3]
    reach = (year["wald"]["upper"] - year["estimate"]) / year["standard_error"]
    assert traces["Wald"]["error_x"]["array"][3] == pytest.approx(reach)
    tab.field("Estimate").select_option("year")
    expect(tab.page.get_by_role("img", name="replicates of year")).to_contain_text("Studentized")


def test_statistics_show_their_replicates_and_warnings(tab, keyed, cars, tmp_path):
    tab.open(f"datasets/{cars}")
    tab.page.get_by_role("radio", name="Bootstrap a statistic").check()
    tab.field("Statistics, one a line").fill("corr(mpg, weight)\nmax(mpg)\ncount()\n")
    tab.press("Start")
    traces = in_page_and_report(tab, tmp_path, 1, "corr(mpg, weight) is −0.8322", "Extreme statistic")
    assert traces[None]["y"] == last_result(keyed)["estimates"][0]["histogram"]["counts"]
    tab.field("Estimate").select_option("count()")
    tab.drawn(1)


def test_drift_withdraws_the_promise_and_recalibrating_restores_it(tab, keyed, houses, tmp_path):
    keyed.calibrate(name="drifting", dataset=keyed.upload(houses), target="price", model=LINEAR)
    for _ in range(2):
        shifted = houses.with_columns(pl.col("price") + 60)
        ok(keyed.api.post("/predictors/drifting/feedback", content=shifted.write_csv()))
    tab.open("predictors/drifting")
    assert "Two standard errors around the aim" in in_page_and_report(
        tab, tmp_path, 5, "Nothing is promised", "The alarm fired by row 400"
    )
    ok(keyed.api.post("/predictors/drifting/recalibrate"))
    tab.open("predictors/drifting")
    tab.sees("recalibrated from version 1")
    tab.sees("at least 90%")
    tab.page.get_by_label("Version").select_option("1")
    tab.sees("Nothing is promised")


@pytest.mark.parametrize(
    ("options", "rows", "text"),
    [
        ({"time_column": "sold"}, 400, "about 90% of rows in the long run"),
        ({"time_column": "sold", "adaptive": False}, 400, "no proof covers that"),
        ({"group_by": "town", "assurance": 0.8}, 400, "in each group of town"),
        ({"method": "jackknife_plus"}, 400, "at least 80%"),
        ({}, 20, "−∞ to ∞"),
    ],
)
def test_each_promise_is_put_in_words(tab, keyed, houses, options, rows, text):
    made = keyed.calibrate(dataset=keyed.upload(houses[:rows]), target="price", model=LINEAR, **options)
    tab.open(f"predictors/{made['predictor']}")
    tab.sees(text)
    tab.sees("The prediction is")
    tab.drawn(4)
    assert tab.fits()

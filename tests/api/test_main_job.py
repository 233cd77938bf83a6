"""From a real table to intervals and sets, through HTTP."""

import numpy as np
import polars as pl
import pytest
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier

from tests.real_tables import real_table
from tests.service import codes, covered, ok


@pytest.mark.parametrize(
    ("name", "target", "estimator"),
    [
        ("diamonds", "price", "gradient_boosting"),
        ("ames", "Sale_Price", "ridge"),
        ("credit", "Status", "logistic"),
    ],
)
def test_held_out_coverage_is_90_percent_and_rows_alone_match_the_batch(service, name, target, estimator):
    table = real_table(name).sample(fraction=1, shuffle=True, seed=0)
    known, new = table[table.height // 3 :], table[: table.height // 3]
    made = service.calibrate(
        dataset=service.upload(known.write_csv()), target=target, model={"estimator": estimator}
    )
    rows = new.drop(target).to_dicts()
    answer = service.predict(made["predictor"], rows)
    assert answer["guarantee"] == {"coverage": 0.9, "scope": "marginal", "assumes": "exchangeability"}
    error = np.sqrt(0.09 / new.height + 0.09 / made["report"]["calibration_rows"])
    assert covered(answer["results"], new[target]) == pytest.approx(0.9, abs=3 * error)
    alone = [service.predict(made["predictor"], [row])["results"][0] for row in rows[:100]]
    assert alone == answer["results"][:100]


def test_thresholds_match_r_on_auto(service):
    auto = real_table("auto").select("mpg", "horsepower")
    fold = np.random.RandomState(577).permutation(np.arange(auto.height) % 10 + 1)
    name = service.calibrate(
        dataset=service.upload(auto.filter(fold <= 5)),
        calibration_dataset=service.upload(auto.filter(fold > 5)),
        target="mpg",
        model={"estimator": "linear"},
    )["predictor"]
    described = service.describe(name)
    assert described["calibration_rows"] == 195
    assert described["quantiles"] == pytest.approx(
        {"0.8": 6.32422935964341, "0.9": 8.71328914418749, "0.95": 11.3632656272072, "0.99": 17.192956678188},
        rel=1e-9,
    )
    answer = service.predict(name, [[100]], confidence=0.995)
    assert answer["results"] == [
        {"prediction": pytest.approx(39.4617443990916 - 15.4687708881225), "lower": None, "upper": None}
    ]
    assert codes(answer) == ["too_few_calibration_rows"]
    assert "needs 199 calibration rows" in answer["warnings"][0]["message"]


def three_ways(service, table, target, **request):
    """Our predictor's name; and the rows that trained, calibrated and are left, as arrays."""
    parts = table[:900], table[900:1402], table[1402:1700]
    name = service.calibrate(
        dataset=service.upload(parts[0]),
        calibration_dataset=service.upload(parts[1]),
        target=target,
        **request,
    )["predictor"]
    return name, *[(part.drop(target).to_numpy(), part[target].to_numpy()) for part in parts]


def test_intervals_match_mapie_with_boosting(service):
    table = real_table("diamonds").select("carat", "depth", "x", "price").sample(1700, shuffle=True, seed=1)
    name, training, calibration, (new, _) = three_ways(
        service, table, "price", model={"estimator": "gradient_boosting"}
    )
    peer = SplitConformalRegressor(HistGradientBoostingRegressor().fit(*training), confidence_level=0.9)
    point, ends = peer.conformalize(*calibration).predict_interval(new)
    ours = pl.DataFrame(service.predict(name, new.tolist())["results"]).to_numpy()
    np.testing.assert_allclose(ours, np.column_stack([point, ends[:, :, 0]]), rtol=1e-9, atol=1e-6)


def test_sets_match_mapie_with_a_forest(service):
    pixels, digits = load_digits(return_X_y=True)
    table = pl.DataFrame(pixels).with_columns(digit=digits).sample(fraction=1, shuffle=True, seed=0)
    params = {"n_estimators": 20, "min_samples_leaf": 5}
    name, training, calibration, (new, _) = three_ways(
        service, table, "digit", task="classification", model={"estimator": "random_forest", "params": params}
    )
    peer = SplitConformalClassifier(RandomForestClassifier(**params, random_state=0).fit(*training))
    _, held = peer.conformalize(*calibration).predict_set(new)
    results = service.predict(name, new.tolist(), allow_empty=True)["results"]
    assert [sorted(result["set"]) for result in results] == [
        row.nonzero()[0].tolist() for row in held[:, :, 0]
    ]
    assert not all(result["set"] for result in results)
    for result in service.predict(name, new.tolist())["results"]:
        assert result["set"][0] == result["prediction"]


@pytest.mark.parametrize(
    "estimator",
    [
        *("linear", "ridge", "lasso", "elastic_net", "poisson", "decision_tree"),
        *("random_forest", "extra_trees", "gradient_boosting", "nearest_neighbors"),
    ],
)
def test_every_regression_estimator_learns_the_price(service, houses_id, house, estimator):
    made = service.calibrate(dataset=houses_id, target="price", model={"estimator": estimator})
    (result,) = service.predict(made["predictor"], [house], confidence=0.95)["results"]
    assert 200 < result["lower"] < 380 < result["upper"] < 560
    assert service.describe(made["predictor"])["compiled"] == (estimator != "nearest_neighbors")


@pytest.mark.parametrize("labels", [(1, 2, 4), ("a", "b", "None"), (False, True, True), (0.5, 1.5, 2.5)])
@pytest.mark.parametrize("estimator", ["logistic", "gradient_boosting"])
def test_labels_keep_their_json_type_and_a_class_may_have_one_row(service, labels, estimator):
    rows = [{"x": x, "y": labels[x >= 30]} for x in range(60)] + [{"x": 29.5, "y": labels[2]}]
    dataset = ok(service.api.post("/datasets", json={"rows": rows}))["id"]
    made = service.calibrate(
        dataset=dataset, target="y", task="classification", model={"estimator": estimator}
    )
    results = service.predict(made["predictor"], [[0], [59]])["results"]
    assert [repr(result["prediction"]) for result in results] == [repr(label) for label in labels[:2]]
    everything = service.predict(made["predictor"], [[0]], confidence=0.999)
    assert sorted(everything["results"][0]["set"]) == sorted(set(labels))
    assert codes(everything) == ["too_few_calibration_rows"]


def test_every_format_gives_the_same_predictor(service, houses, house):
    files = (houses, houses.write_csv(), houses.write_csv(separator=";"), houses.write_json())
    request = {"target": "price", "model": {"estimator": "gradient_boosting"}}
    names = [service.calibrate(dataset=service.upload(file), **request)["predictor"] for file in files]
    first, *others = (service.predict(name, [house])["results"] for name in names)
    assert others == [first] * 3


def test_targets_near_a_billion_keep_their_digits(service, houses, house, prices):
    shifted = service.upload(houses.with_columns(pl.col("price") + 1e9))
    name = service.calibrate(dataset=shifted, target="price", model={"estimator": "linear"})["predictor"]
    (near,), (far,) = (service.predict(each, [house])["results"] for each in (prices, name))
    assert {end: value - 1e9 for end, value in far.items()} == pytest.approx(near, abs=1e-4)


def test_the_stored_request_repeats_the_predictor_and_another_seed_does_not(service, houses_id):
    made = service.calibrate(dataset=houses_id, target="price", model={"estimator": "extra_trees"}, seed=7)
    first = service.describe(made["predictor"])
    assert made["seed"] == 7
    service.calibrate(**first["request"])
    assert service.describe(made["predictor"])["quantiles"] == first["quantiles"]
    service.calibrate(**first["request"] | {"seed": 8})
    assert service.describe(made["predictor"])["quantiles"] != first["quantiles"]

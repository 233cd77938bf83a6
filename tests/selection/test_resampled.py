import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from service_core.analyses.cross_validation.plan import Findings
from service_core.analyses.cross_validation.resampled import course_of
from service_core.analyses.cross_validation.standings import Standings
from service_core.stats.selection.losses import LOSSES, Setting
from service_core.stats.selection.resampled_error import no_information, point_632, point_632_plus

from .running import LINEAR, as_classes, cross_validate, each, noise, signal, study_of

BOOTSTRAP = {"scheme": "bootstrap", "replicates": 30}
NEAREST = {"estimator": "nearest_neighbors", "params": {"n_neighbors": 1}}


@pytest.mark.parametrize(
    ("training", "left_out", "uninformed", "plain", "plus"),
    [
        (0.144329896907216, 0.163181842343768, 0.315867786162185, 0.156244326423117, 0.156746491410825),
        (0, 0.178711594465007, 0.339249654586035, 0.112945727701884, 0.140106290814736),
        (0, 0.554617722080343, 0.499946859389946, 0.350518400354777, 0.499946859389946),
        (0.443901224445631, 0.596575566769838, 2.19357627834306, 0.54039140879453, 0.543592618658474),
    ],
)
def test_the_formulas_match_r_on_prostate(training, left_out, uninformed, plain, plus):
    assert point_632(training, left_out) == pytest.approx(plain, rel=1e-12)
    assert point_632_plus(training, left_out, uninformed) == pytest.approx(plus, rel=1e-12)


def test_every_error_matches_its_plain_definition():
    table = signal(40, 3)
    x, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    course = course_of(study_of(table, folds=BOOTSTRAP)[1])
    resamples = [course.resample(number) for number in range(30)]
    answers = np.array([LinearRegression().fit(x[drawn], y[drawn]).predict(x) for drawn in resamples])
    unseen = np.where([np.isin(np.arange(40), drawn) for drawn in resamples], np.nan, answers)
    whole = LinearRegression().fit(x, y).predict(x)
    training, left_out = np.mean((y - whole) ** 2), np.nanmean((y - unseen) ** 2, axis=0).mean()
    uninformed = np.mean(np.subtract.outer(y, whole) ** 2)
    weight = 0.632 / (1 - 0.368 * (left_out - training) / (uninformed - training))

    result = cross_validate(table, folds=BOOTSTRAP)
    (candidate,) = result["candidates"]
    assert candidate["bootstrap"] == pytest.approx(
        {
            "training": training,
            "naive": np.mean((y - answers) ** 2),
            "leave_one_out": left_out,
            "no_information": uninformed,
            "point_632": 0.368 * training + 0.632 * left_out,
            "point_632_plus": (1 - weight) * training + weight * left_out,
            "out_of_bag": np.mean((y - np.nanmean(unseen, axis=0)) ** 2),
        }
    )
    assert candidate["error"] == pytest.approx(candidate["bootstrap"]["point_632_plus"])
    assert (result["folds"], candidate["per_fold"], result["warnings"]) == (30, None, [])
    assert candidate["criteria"]["degrees_of_freedom"] == 4


def test_binned_predictions_give_the_no_information_rate_of_all_pairs():
    predictions, targets = np.random.default_rng(0).exponential(size=(2, 3000))
    found = no_information(LOSSES["absolute"], predictions[:, None], targets, Setting())
    assert found == pytest.approx(abs(np.subtract.outer(predictions, targets)).mean(), rel=1e-4)


@pytest.mark.parametrize("count", [2, 7])
@pytest.mark.parametrize("name", ["misclassification", "log_loss", "brier"])
def test_the_no_information_rate_of_classes_is_that_of_all_pairs(name, count):
    generator = np.random.default_rng(0)
    shares, classes = generator.dirichlet(np.ones(count), 30), generator.choice([0, 1, count - 1], 30)
    pairs = LOSSES[name].of(shares.repeat(30, axis=0)[:, None], np.tile(classes, 30), Setting())
    assert no_information(LOSSES[name], shares, classes, Setting()) == pytest.approx(pairs.mean())


def test_a_path_on_resamples_matches_scikit_learn_at_each_penalty():
    lasso = {"estimator": "lasso", "grid": {"alpha": [1, 0.1, 0.01]}}
    result = cross_validate(signal(40, 3), lasso, lasso | {"params": {"tol": 1e-14}}, folds=BOOTSTRAP)
    errors = [list(own.values()) for own in each(result, "bootstrap")]
    np.testing.assert_allclose(errors[:3], errors[3:], rtol=1e-9)


def test_the_plus_sees_through_a_model_that_memorises_noise():
    result = cross_validate(as_classes(noise(200, 3)), NEAREST, folds=BOOTSTRAP)
    (errors,) = each(result, "bootstrap")
    assert errors["point_632"] < 0.37 < 0.42 < errors["point_632_plus"] <= errors["no_information"] == 0.5
    assert [warning["code"] for warning in result["warnings"]] == ["interpolating_model"]


@pytest.mark.parametrize("seed", range(4))
def test_the_plus_of_ridge_on_noise_stays_within_its_bounds(seed):
    ridge = {"estimator": "ridge", "params": {"alpha": 1000}}
    (errors,) = each(cross_validate(noise(30, 10, seed), ridge, folds=BOOTSTRAP), "bootstrap")
    assert 0 < errors["training"] <= errors["point_632_plus"] <= errors["no_information"] + 1e-12


def test_r2_is_the_squared_error_turned_over():
    table = signal(50, 6)
    (candidate,) = cross_validate(table, folds=BOOTSTRAP, other_losses=["r2"])["candidates"]
    assert candidate["other_losses"]["r2"]["error"] == pytest.approx(
        1 - candidate["error"] / table["y"].var(0)
    )


def test_the_order_of_the_shards_changes_nothing():
    course = course_of(study_of(signal(40, 3), LINEAR, NEAREST, folds=BOOTSTRAP)[1])
    found = Findings.of(course, course.trials(), range(0)).every
    assert Standings(course, found).errors.tolist() == Standings(course, found[::-1]).errors.tolist()


def test_a_candidate_that_fails_leaves_the_others_standing():
    result = cross_validate(signal(30, 2), {"estimator": "poisson"}, LINEAR, folds=BOOTSTRAP)
    assert [bool(failure) for failure in each(result, "failure")] == [True, False]
    assert result["best"] == 1

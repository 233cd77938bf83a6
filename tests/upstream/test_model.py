"""Calibrating and answering through a mock server, in this process."""

import time
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

from service_core.analyses.calibration.plan import CalibrationPlan
from service_core.analyses.calibration.request import CalibrationRequest
from service_core.analyses.plan import Workspace
from service_core.errors import Conflict, Invalid, Problem, Unavailable, UpstreamFailed, UpstreamSlow
from service_core.models.upstream.servers import parse_upstreams
from service_core.predictors.answers import Question
from service_core.predictors.predictor import Predictor
from service_core.storage.blobs import Blobs
from tests.service import free_port
from tests.upstream.conftest import chances, draw, line
from tests.upstream.mock import PATHS

TABLE = draw(299, 0)
every_protocol = pytest.mark.parametrize("protocol", PATHS)


@pytest.fixture
def protocol():
    return "kserve_v2"


@pytest.fixture
def calibrate(mock, protocol, tmp_path):
    """Gives a predictor as it is loaded from its bundle."""

    def run(table=TABLE, target="y", features=("a", "b"), labels=None, spec=None, keys=(), seconds=5, **more):
        blobs, specs = Blobs(tmp_path), [spec or mock.spec("m", protocol)]
        model = {"upstream": "m", "labels": labels}
        request = CalibrationRequest(
            name="p", dataset="d", target=target, features=features, model=model, **more
        )
        plan = CalibrationPlan(
            request=request, tables={"dataset": blobs.write("d", table.write_parquet)}, size=0
        )
        outcome = plan.conclude([], Workspace(blobs, "p", parse_upstreams(specs, keys, 5, 100)))
        run.bundle = blobs.get(outcome.product.blob)
        mock.calls.clear()
        return Predictor.load(run.bundle, parse_upstreams(specs, keys, seconds, 100))

    return run


def answer(predictor, rows=((1, 2),)):
    return predictor.answer(predictor.reader.read(rows), Question()).results


def refusal(kind, code, action, *arguments, **options):
    with pytest.raises(kind) as raised:
        action(*arguments, **options)
    assert raised.value.code == code, raised.value
    return raised.value.detail


@every_protocol
def test_intervals_are_the_definitions_in_batches_on_one_connection(calibrate, mock):
    new, radius = draw(1000, 1), np.sort(np.abs(TABLE["y"] - line(TABLE.to_dict())))[269]
    results = answer(calibrate(), new.select("a", "b").rows())
    np.testing.assert_array_equal(results["upper"], line(new.to_dict()) + radius)
    assert [call.rows for call in mock.calls] == [32, *[100] * 10, 22]
    assert len({call.port for call in mock.calls}) == 1


@every_protocol
@pytest.mark.parametrize(
    ("shape", "labels"),
    [
        (lambda both: both, None),
        (lambda both: both[:, ::-1], ["low", "high"]),
        (lambda both: both[:, 1], None),
        (lambda both: {"low": both[:, 1], "high": both[:, 0]}, None),
        (lambda both: {"label": both.argmax(axis=1), "probabilities": both}, None),
        (lambda both: {"class": both.argmax(axis=1).astype(str), "scores": both}, None),
    ],
)
def test_probabilities_are_found_however_they_come(calibrate, mock, shape, labels):
    mock.model = lambda columns: shape(chances(columns))
    results = answer(calibrate(target="level", labels=labels), [[2, -2], [-2, 2], [0.01, 0]])
    assert results["set"] == [["high"], ["low"], ["high", "low"]]


@every_protocol
@pytest.mark.parametrize("classes", [["high", "low"], [0, 1], [0.0, 1.0]])
def test_labels_are_refused_with_the_way_to_probabilities(calibrate, mock, classes):
    mock.model = lambda columns: np.array(classes)[chances(columns).argmax(axis=1)]
    assert "predict_proba" in refusal(Invalid, "not_probabilities", calibrate, target="level")


@pytest.mark.parametrize(
    ("model", "target", "code", "words"),
    [
        (line, "level", "not_probabilities", "logits"),
        (lambda columns: np.tile(chances(columns) / 2, 2), "level", "label_mismatch", "4 values"),
        (chances, "y", "upstream_malformed", "regression needs one"),
        (lambda columns: line(columns).astype(str), "y", "upstream_malformed", "other than numbers"),
        (lambda columns: line(columns) * np.nan, "y", "non_finite_prediction", "NaN"),
        (lambda columns: line(columns) + time.time() % 1 * 1e3, "y", "model_not_repeatable", "asked again"),
        (lambda columns: line(columns) - line(columns).mean(), "y", "model_not_repeatable", "its batch"),
        (lambda columns: columns["c"], "y", "upstream_refused", "it said: "),
    ],
)
def test_an_unusable_model_is_refused_at_calibration(calibrate, mock, model, target, code, words):
    mock.model = model
    assert words in refusal(Problem, code, calibrate, target=target)


@every_protocol
def test_text_truths_times_and_gaps_are_sent_as_such_by_name(calibrate, mock):
    table = TABLE.with_columns(sure=pl.col("a") > 0, day=pl.datetime(2024, 5, 1))
    seen = []
    mock.model = lambda columns: (seen.append(columns), np.array(columns["a"], float))[1]
    predictor = calibrate(table, features=["a", "b", "level", "sure", "day"])
    answer(predictor, [[1, None, "new", False, "2024-06-01T09:30:00Z"]])
    sent = {name: column[0] for name, column in seen[-1].items()}
    assert sent == {"a": 1, "b": None, "level": "new", "sure": False, "day": "2024-06-01T09:30:00"}
    assert sent["sure"] is False


@every_protocol
@pytest.mark.parametrize("names", [("a", "b"), (0, 1)])
def test_numbers_go_in_the_form_that_the_server_accepts(calibrate, mock, names):
    mock.model = lambda columns: line({name: columns[name] for name in names})
    assert answer(calibrate())["prediction"].tolist() == [-1]


@pytest.mark.parametrize("protocol", ["kserve_v1"])
def test_instances_can_be_tables_of_one_row(calibrate, mock):
    mock.model = lambda columns: line({name: [cell[0] for cell in columns[name]] for name in "ab"})
    assert answer(calibrate())["prediction"].tolist() == [-1]


def declared(*tensors):
    return {"inputs": [dict(zip(("name", "datatype", "shape"), each, strict=True)) for each in tensors]}


def test_metadata_gives_names_types_and_shapes(calibrate, mock):
    def sent():
        return [(each["name"], each["datatype"], each["shape"]) for each in mock.calls[-1].body["inputs"]]

    mock.metadata = declared(("INPUT__0", "FP32", [-1, 2]))
    answer(calibrate())
    assert sent() == [("INPUT__0", "FP32", [3, 2])]
    mock.metadata = declared(("B", "INT32", [-1]), ("a", "FP32", [-1, 1]))
    predictor = calibrate(TABLE.with_columns(pl.col("b").round()))
    answer(predictor)
    assert sent() == [("a", "FP32", [3, 1]), ("B", "INT32", [3])]
    assert type(mock.calls[-1].body["inputs"][1]["data"][0]) is int
    assert "INT32, which cannot hold 2.5" in refusal(Invalid, "invalid_value", answer, predictor, [[1, 2.5]])
    for wrong, words in (
        ([("x", "FP32", [-1, 3])], "[-1, 3]"),
        ([(name, "FP32", [-1]) for name in "ac"], '"c"'),
    ):
        mock.metadata = declared(*wrong)
        assert words in refusal(Invalid, "feature_mismatch", calibrate)


@every_protocol
def test_a_changed_model_is_refused_at_once_and_for_good(calibrate, mock):
    predictor = calibrate()
    answer(predictor)
    mock.model = lambda columns: line(columns) + 0.01
    refusal(Conflict, "model_changed", answer, predictor)
    mock.model = line
    refusal(Conflict, "model_changed", answer, predictor)
    assert len(mock.calls) == 3


def test_a_change_in_a_corner_is_noticed_at_first_use_or_within_a_rotation(calibrate, mock):
    fresh, used = calibrate(), calibrate()
    answer(used)
    mock.model = lambda columns: line(columns) + (line(columns) > 6)
    refusal(Conflict, "model_changed", answer, fresh)
    refusal(Conflict, "model_changed", lambda: [answer(used) for _ in range(16)])


def test_every_call_has_a_check_row_that_a_classifier_is_unsure_of(calibrate, mock):
    def sharpened(columns, power):
        odds = chances(columns) ** power
        return (odds / odds.sum(axis=1, keepdims=True)).round(3)

    for calls in range(16):
        mock.model = lambda columns: sharpened(columns, 4)
        predictor = calibrate(target="level")
        answer(predictor, [[1, 2]] * (1 + 98 * calls))
        mock.model = lambda columns: sharpened(columns, 5)
        refusal(Conflict, "model_changed", answer, predictor)


def test_rounding_in_float32_is_no_change_and_a_large_offset_hides_none(calibrate, mock):
    generator = np.random.default_rng(0)
    mock.model = lambda columns: (exact := line(columns)) * generator.uniform(1 - 2e-6, 1 + 2e-6, len(exact))
    answer(calibrate(), [[1, 2]] * 2000)
    mock.model = lambda columns: line(columns) + 1e9
    predictor = calibrate(TABLE.with_columns(pl.col("y") + 1e9))
    mock.model = lambda columns: line(columns) + 1e9 + 0.1
    refusal(Conflict, "model_changed", answer, predictor)


def test_a_change_during_calibration_fails_it(calibrate, mock):
    mock.model = lambda columns: line(columns) + (len(mock.calls) > 4)
    refusal(Conflict, "model_changed", calibrate)


def hang_up(handler):
    handler.close_connection = True
    return True


def drip(handler):
    handler.reply(b"", **{"Content-Length": 1000})
    with suppress(OSError):
        for _ in range(1000):
            handler.wfile.write(b" ")
            time.sleep(0.02)
    return True


@pytest.mark.parametrize(
    ("fault", "kind", "code", "attempts"),
    [
        (hang_up, UpstreamFailed, "upstream_unreachable", 3),
        (
            lambda h: h.reply(b"{", **{"Content-Length": 9}) and hang_up(h),
            UpstreamFailed,
            "upstream_unreachable",
            3,
        ),
        (lambda h: h.reply({}, 503), UpstreamFailed, "upstream_refused", 3),
        (lambda h: h.reply({}, 500), UpstreamFailed, "upstream_refused", 1),
        (
            lambda h: h.reply({}, 307, Location=h.server.mock.url + h.path),
            UpstreamFailed,
            "upstream_refused",
            1,
        ),
        (lambda h: h.reply(b"<html>"), UpstreamFailed, "upstream_malformed", 1),
        (lambda h: h.reply({"outputs": []}), UpstreamFailed, "upstream_malformed", 1),
        (lambda _: time.sleep(1) or True, UpstreamSlow, "upstream_timeout", 1),
        (drip, UpstreamSlow, "upstream_timeout", 1),
    ],
)
def test_faults_of_the_server_with_bounded_retries(calibrate, mock, fault, kind, code, attempts):
    predictor = calibrate(seconds=0.3 if kind is UpstreamSlow else 5)
    mock.fault = fault
    assert "127.0.0.1" not in refusal(kind, code, answer, predictor)
    assert len(mock.calls) == attempts
    mock.fault = None
    assert answer(predictor)["prediction"].tolist() == [-1]


def test_a_passing_fault_is_ridden_out(calibrate, mock):
    predictor = calibrate()
    mock.fault = lambda handler: len(mock.calls) == 1 and hang_up(handler)
    assert answer(predictor)["prediction"].tolist() == [-1]


def test_a_dead_server(calibrate):
    refusal(
        UpstreamFailed, "upstream_unreachable", calibrate, spec=f"m=mlflow:http://127.0.0.1:{free_port()}"
    )


@every_protocol
@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda answers: answers[1:], "upstream_malformed"),
        (lambda answers: np.column_stack([answers, answers]), "upstream_malformed"),
        (lambda answers: {"other": answers}, "upstream_malformed"),
        (lambda answers: np.array([10**400] * len(answers)), "upstream_malformed"),
        (lambda answers: answers * np.inf, "upstream_malformed"),
        (lambda answers: answers * np.nan, "non_finite_prediction"),
        (lambda answers: np.where(answers == -1, np.nan, answers), "non_finite_prediction"),
    ],
)
def test_a_spoilt_answer_is_the_servers_fault(calibrate, mock, spoil, code):
    predictor = calibrate()
    mock.model = lambda columns: spoil(line(columns))
    refusal(UpstreamFailed, code, answer, predictor)


def test_calibration_repeats_both_ends_of_a_long_refusal(calibrate, mock):
    mock.fault = lambda handler: handler.reply(b"Failed on " + b"[1, 2], " * 1000 + b"c is missing", 400)
    detail = refusal(UpstreamFailed, "upstream_refused", calibrate)
    assert ("Failed on" in detail, detail.endswith("c is missing"), len(detail) < 700) == (True, True, True)


def test_a_servers_words_do_not_carry_check_rows_to_a_caller(calibrate, mock):
    predictor = calibrate()
    mock.model = lambda columns: columns["c"]
    assert "data" not in refusal(UpstreamFailed, "upstream_refused", answer, predictor)


@pytest.mark.parametrize(
    ("address", "keys", "sent"),
    [
        ("http://{}", ["m=s3cret"], "Bearer s3cret"),
        ("http://me:s3cret@{}", [], "Basic bWU6czNjcmV0"),
        ("http://{}/invocations?token=s3cret", [], None),
    ],
)
def test_credentials_reach_the_server_and_nothing_else(calibrate, mock, address, keys, sent):
    given = {"spec": "m=mlflow:" + address.format(mock.url.removeprefix("http://")), "keys": keys}
    answer(predictor := calibrate(**given))
    assert mock.calls[0].headers.get("Authorization") == sent
    assert sent or mock.calls[0].path == "/invocations?token=s3cret"
    mock.fault = lambda handler: handler.reply(f"{handler.path} {handler.headers['Authorization']}", 400)
    shown = refusal(UpstreamFailed, "upstream_refused", calibrate, **given) + repr(predictor.upstream())
    for secret in ("s3cret", "bWU6czNjcmV0", "127.0.0.1"):
        assert secret not in shown
        assert secret.encode() not in calibrate.bundle


def test_a_bundle_needs_its_server_under_the_same_name_and_protocol(calibrate, mock):
    calibrate()
    for specs in ([], [mock.spec("m", "mlflow")]):
        predictor = Predictor.load(calibrate.bundle, parse_upstreams(specs, [], 5, 100))
        assert "--upstream m=kserve_v2:URL" in refusal(Unavailable, "unknown_upstream", answer, predictor)


@pytest.mark.parametrize(
    ("specs", "keys"),
    [
        (["m=http://me:s3cret@localhost"], []),
        (["m=mlflow:file:///s3cret"], []),
        (["m=mlflow:http://localhost:s3cret"], []),
        (["m=mlflow:http://localhost"] * 2, []),
        (["m=mlflow:http://localhost"], ["s3cret"]),
        (["m=mlflow:http://localhost"], ["m=s3cret\n"]),
    ],
)
def test_a_wrong_setting_is_refused_without_being_shown(specs, keys):
    assert "s3cret" not in refusal(Invalid, "invalid_setting", parse_upstreams, specs, keys, 5, 100)


def test_from_400_rows_its_tails_are_learned_and_its_predictions_kept(calibrate):
    predictor, new = calibrate(draw(400, 0), budget_seconds=1), draw(500, 1)
    results, truths = answer(predictor, new.select("a", "b").rows()), new["y"].to_numpy()
    assert predictor.calibration.rule.score == "auto"
    np.testing.assert_array_equal(results["prediction"], line(new.to_dict()))
    assert np.mean((results["lower"] <= truths) & (truths <= results["upper"])) == pytest.approx(
        0.9, abs=0.06
    )

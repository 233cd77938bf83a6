"""A model server that fails, and settings that are wrong."""

import time
from contextlib import suppress

import numpy as np
import pytest

from service_core.errors import Invalid, Unavailable, UpstreamFailed, UpstreamSlow
from service_core.models.upstream.servers import parse_upstreams
from service_core.predictors.predictor import Predictor
from tests.service import free_port
from tests.upstream.conftest import answer, every_protocol, line, refusal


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

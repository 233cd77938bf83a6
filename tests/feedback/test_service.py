"""Feedback through real server processes."""

import io
import json
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from service_core.storage.feedback_ids import SETTLE_ROWS
from tests.conformal.calibrating import GUESS, LINEAR, SHARES, classes, numbers
from tests.feedback.streams import draw
from tests.service import Service, codes, covered, ok, problem, until
from tests.upstream import conftest as upstream
from tests.upstream.mock import Mock

ROW = {"guess": 55.0, "y": 55.5}


def rows(count, seed, noise=1):
    return draw(np.random.default_rng(seed), count, noise).to_dicts()


def made(service, table=None, **request):
    dataset = service.upload(pl.DataFrame(rows(300, 0)) if table is None else table)
    return service.calibrate(**{"dataset": dataset, "target": "y", "model": GUESS} | request)["predictor"]


def send(service, name, batch, **options):
    return service.api.post(f"/predictors/{name}/feedback", json={"rows": batch, **options})


def coverage(service, name, **query):
    return ok(service.api.get(f"/predictors/{name}/coverage", params=query))


def stored(service, table, name):
    with closing(sqlite3.connect(service.data_dir / "giveortake.sqlite")) as database:
        return database.execute(f"select count(*) from {table} where name = ?", [name]).fetchone()[0]


@pytest.fixture(scope="module")
def untouched(service):
    """Predictors that only ever get bad feedback."""
    return {
        "static": made(service, transform="log", bounds={"upper": 100}),
        "adaptive": made(service, adaptive=True),
        "classes": made(service, classes(100), model=SHARES),
    }


def test_coverage_is_that_of_the_answers_by_group_and_in_the_metrics(service):
    name, table = made(service, numbers(300), group_by="town"), numbers(1200, 1)
    assert {key: coverage(service, name)[key] for key in ("rows", "observed", "status")} == {
        "rows": 0,
        "observed": None,
        "status": "ok",
    }
    assert ok(send(service, name, table.to_dicts()))["accepted"] == 1200
    for confidence in (0.8, 0.9):
        results = service.predict(name, table.to_dicts(), confidence=confidence)["results"]
        live = coverage(service, name, confidence=confidence)
        assert live["observed"] == covered(results, table["y"])
        assert live["recent"]["observed"] == covered(results[200:], table["y"][200:])
    exact = binomtest(round(1200 * live["observed"]), 1200).proportion_ci()
    assert list(live["interval"].values()) == pytest.approx(list(exact))
    assert live["mean_width"] == pytest.approx(np.mean([each["upper"] - each["lower"] for each in results]))
    assert {each["group"]: each["rows"] for each in live["groups"]} == dict(
        table["town"].value_counts().rows()
    )
    assert [each["rows"] for each in live["history"]] == [100] * 12

    metrics = service.api.get(f"{service.url}/metrics").text
    assert f'giveortake_coverage{{predictor="{name}",version="1"}} {live["observed"]}' in metrics
    for metric in re.findall(
        r"giveortake_\w+", (Path(__file__).parents[2] / "deploy/alerts.yml").read_text()
    ):
        sample = " 1.0\n" if metric == "giveortake_database_up" else f'{{predictor="{name}"'
        assert f"\n{metric}{sample}" in metrics

    ok(send(service, name, [table.row(0, named=True) | {"town": "Wick"}]))
    live = coverage(service, name)
    assert (live["mean_width"], live["groups"][-1]["seen"]) == (None, False)


def test_files_and_json_count_alike_and_labels_keep_their_type(service):
    labels, model = [1, 2, 3], {"probabilities": {label: label for label in "123"}}
    name = made(service, classes(200, labels=labels), model=model, task="classification")
    table = classes(300, 1, labels).with_row_index("id")
    path = f"/predictors/{name}/feedback?id_column=id"
    table[:200].write_parquet(file := io.BytesIO())
    assert ok(service.api.post(path, content=table[:100].write_csv()))["accepted"] == 100
    assert ok(service.api.post(path, files={"file": file.getvalue()}))["accepted"] == 100
    receipt = ok(send(service, name, table.to_dicts() * 2, ids=[*range(300), *map(str, range(300))]))
    assert (receipt["accepted"], receipt["duplicates"], receipt["rows"]) == (100, 500, 300)
    live = coverage(service, name)
    assert live["observed"] == covered(service.predict(name, table.to_dicts())["results"], table["y"])
    assert {each["label"]: each["rows"] for each in live["classes"]} == dict(table["y"].value_counts().rows())


def test_recalibrating_after_an_alarm_restores_the_guarantee(service):
    name = made(service)
    path = f"/predictors/{name}/recalibrate"
    assert "has 0 to use" in problem(service.api.post(path), 409, "too_little_feedback")
    assert ok(send(service, name, rows(500, 1)))["status"] == "ok"
    later = rows(399, 2, noise=3)
    assert ok(send(service, name, later, ids=list(range(399))))["status"] == "drifted"
    assert codes(service.predict(name, [ROW])) == ["drifted"]
    new = ok(service.api.post(path))
    assert (new["version"], new["recalibrated_from"]) == (2, {"version": 1, "rows": 399})
    assert new["quantiles"]["0.9"] == pytest.approx(
        sorted(abs(row["y"] - row["guess"]) for row in later)[359]
    )
    answer = service.predict(name, [ROW])
    assert (answer["version"], answer["guarantee"]["coverage"], answer["warnings"]) == (2, 0.9, [])
    assert coverage(service, name, version=1)["status"] == "drifted"
    assert ok(send(service, name, later, ids=list(range(399))))["accepted"] == 0
    assert ok(send(service, name, later, ids=list(range(399)), version=2))["accepted"] == 399
    assert ok(service.api.post(path, json={"version": 1, "rows": 600}))["calibration_rows"] == 600

    ok(service.api.delete(f"/predictors/{name}/versions/1"))
    assert [stored(service, table, name) for table in ("watches", "feedback", "recent_ids")] == [2, 1, 399]
    ok(service.api.delete(f"/predictors/{name}"))
    assert not any(stored(service, table, name) for table in ("watches", "feedback", "recent_ids"))


def test_ids_are_remembered_once_they_have_moved_to_the_large_index(service):
    name, many = made(service), SETTLE_ROWS - 1
    assert ok(send(service, name, [ROW] * many, ids=list(range(many))))["accepted"] == many
    for ids, new in (([0, "a", "b"], 2), ([0, "a", "c"], 1), ([many - 1, "b", "c"], 0)):
        assert ok(send(service, name, [ROW] * 3, ids=ids))["accepted"] == new
    assert [stored(service, table, name) for table in ("feedback_ids", "recent_ids")] == [many + 2, 1]
    ok(service.api.delete(f"/predictors/{name}"))
    assert stored(service, "feedback_ids", name) == 0


def test_the_default_model_adapts_and_recalibrates_and_cv_plus_says_why_not(service):
    table = numbers(300).select("x", "y").with_row_index("t")
    name = made(service, table, model={"estimator": "auto"}, time_column="t", budget_seconds=1)
    ok(send(service, name, numbers(200, 1).to_dicts()))
    new = ok(service.api.post(f"/predictors/{name}/recalibrate"))
    assert (new["adaptive"], new["guarantee"]["scope"]) == (True, "long_run")
    assert (
        covered(service.predict(name, numbers(1000, 2).to_dicts())["results"], numbers(1000, 2)["y"]) > 0.85
    )
    name = made(service, table.drop("t"), model=LINEAR, method="cv_plus")
    ok(send(service, name, numbers(200, 1).to_dicts()))
    assert coverage(service, name)["alarm"]["false_alarm_rate"] is None
    assert "new fits" in problem(
        service.api.post(f"/predictors/{name}/recalibrate"), 422, "invalid_combination"
    )


def test_a_late_row_is_judged_by_what_was_served(service):
    name, late = made(service, adaptive=True), rows(100, 1, noise=2)
    answers = []
    for seed in (2, 3, 4):
        answers.append(service.predict(name, late))
        ok(send(service, name, rows(100, seed, noise=4)))
    ok(service.api.post(f"/predictors/{name}/recalibrate"))
    states = [answers[row % 3]["state"] for row in range(100)]
    assert ok(send(service, name, late, state=states))["version"] == 1
    file = pl.DataFrame(late).with_columns(state=pl.Series(states)).write_csv()
    ok(service.api.post(f"/predictors/{name}/feedback?state_column=state&version=1", content=file))
    served = covered([answers[row % 3]["results"][row] for row in range(100)], [row["y"] for row in late])
    assert [each["observed"] for each in coverage(service, name, version=1)["history"][3:]] == [served] * 2


GOOD_CLASS = classes(1).row(0, named=True)


@pytest.mark.parametrize(
    ("kind", "body", "code", "said"),
    [
        ("static", {"rows": [ROW, {"guess": 1}]}, "missing_target", 'row 1 has no column "y"; each row'),
        ("static", {"rows": [ROW, ROW | {"y": None}]}, "missing_target", 'row 1 has no "y"'),
        ("static", {"rows": [ROW, ROW | {"y": np.nan}]}, "invalid_value", 'row 1, column "y": NaN'),
        ("static", {"rows": [ROW, ROW | {"guess": np.inf}]}, "invalid_value", 'row 1, column "guess"'),
        ("static", {"rows": [ROW, ROW | {"y": "dear"}]}, "invalid_value", '"dear" is not a number'),
        ("static", {"rows": [ROW, ROW | {"y": 0}]}, "target_out_of_range", 'row 1, column "y": 0 is outside'),
        ("static", {"rows": [ROW, ROW | {"y": 101}]}, "target_out_of_range", "outside the bounds"),
        ("static", {"rows": [ROW, {"y": 1}]}, "missing_column", 'row 1 has no column "guess"'),
        ("static", {"rows": [[55, 55], [55]]}, "invalid_row", '"guess", "y"'),
        ("static", {"rows": []}, "invalid_request", "there are none"),
        ("static", {"rows": [ROW], "id": [1]}, "invalid_request", 'did you mean "ids"'),
        ("static", {"rows": [ROW], "ids": [1, 2]}, "invalid_request", "there are 2 for 1 row"),
        ("static", {"rows": [ROW, ROW], "ids": [1, None]}, "invalid_id", "row 1 is null"),
        ("static", {"rows": [ROW], "ids": ["x" * 201]}, "invalid_id", "200 characters"),
        ("static", {"rows": [ROW], "version": 7}, "unknown_version", "no version 7"),
        ("static", {"rows": [ROW], "state": "1-0-0123456789ab"}, "invalid_state", "is not adaptive"),
        ("static", {"rows": [[1, 1]] * 250_001}, "too_many_rows", "250,000"),
        ("static", "guess,y\n55,55\n55,\n", "missing_target", "row 1"),
        ("static", "guess,y\n55,55\n55,inf\n", "invalid_value", "row 1"),
        ("static", "guess,z\n55,55\n", "missing_target", 'no column "y"'),
        ("adaptive", {"rows": [ROW, ROW | {"y": 1e308}]}, "target_out_of_range", "too far off"),
        ("adaptive", {"rows": [ROW], "state": "1-0-0123456789ab"}, "invalid_state", "is not from version 1"),
        ("adaptive", {"rows": [ROW], "state": "1--1-0"}, "invalid_state", "unchanged"),
        ("adaptive", {"rows": [ROW], "state": ""}, "invalid_state", "unchanged"),
        (
            "classes",
            {"rows": [GOOD_CLASS, GOOD_CLASS | {"y": "f"}]},
            "unknown_label",
            'row 1, column "y": "f"',
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_batch_is_named_and_none_of_it_is_taken(service, untouched, kind, body, code, said):
    content = body if isinstance(body, str) else json.dumps(body)
    response = service.api.post(f"/predictors/{untouched[kind]}/feedback", content=content)
    assert said in problem(response, {"unknown_version": 404, "too_many_rows": 413}.get(code, 422), code)
    assert coverage(service, untouched[kind])["rows"] == 0


def test_other_bad_requests(service, untouched):
    name = untouched["adaptive"]
    problem(send(service, "nobody", [ROW]), 404, "unknown_predictor")
    problem(service.api.post(f"/predictors/{name}/feedback", content="{"), 400, "malformed_json")
    problem(
        service.api.post(f"/predictors/{name}/feedback?id_column=a", json={"rows": [ROW]}),
        422,
        "invalid_request",
    )
    problem(service.api.get(f"/predictors/{name}/coverage?confidence=0.5"), 422, "untracked_confidence")
    problem(service.api.post(f"/predictors/{name}/recalibrate", json={"rows": 0}), 422, "invalid_request")
    problem(service.ask(name, [ROW], confidence=0.5), 422, "untracked_confidence")
    request = {"predictor": name, "dataset": service.upload(pl.DataFrame([ROW])), "confidence": 0.5}
    problem(service.api.post("/scorings", json=request), 422, "untracked_confidence")


def every_way_in(service, name):
    """The upper end for one row, the guarantee's scope, the state and the warnings' codes."""
    native, table = service.predict(name, [ROW]), pl.DataFrame([ROW])
    file = service.api.post(f"/predictors/{name}/predict", content=table.write_csv())
    headers = {key: json.loads(file.headers[f"giveortake-{key}"]) for key in ("guarantee", "warnings")}
    scored = service.result("/scorings", predictor=name, dataset=service.upload(table))
    tensor = {"name": "rows", "shape": [1, 1], "datatype": "FP64", "data": [ROW["guess"]]}
    v2 = ok(service.api.post(f"{service.url}/v2/models/{name}/infer", json={"inputs": [tensor]}))
    told = v2["parameters"]
    mlflow = ok(service.api.post(f"{service.url}/invocations", json={"dataframe_records": [ROW]}))
    answers = [
        (native["results"][0]["upper"], native),
        (pl.read_csv(file.content)["upper"][0], headers | {"state": file.headers.get("giveortake-state")}),
        (ok(service.api.get(f"/datasets/{scored['dataset']}/rows"))["rows"][0]["upper"], scored),
        (v2["outputs"][2]["data"][0], told | {"guarantee": told, "warnings": json.loads(told["warnings"])}),
        (mlflow["predictions"][0]["upper"], mlflow),
    ]
    (only,) = {(end, each["guarantee"]["scope"], each.get("state"), *codes(each)) for end, each in answers}
    return only


def test_every_way_in_and_every_process_follows_feedback_and_a_crash_loses_none(tmp_path):
    with (
        Mock(upstream.line) as mock,
        Service(tmp_path / "one", "--predictor=p", f"--upstream={mock.spec('m', 'mlflow')}") as one,
    ):
        made(one, name="p")
        start, *promise = every_way_in(one, "p")
        assert promise == ["marginal", None]
        ok(send(one, "p", rows(100, 1, noise=3)))
        assert every_way_in(one, "p") == (start, "none", None, "drifted")

        made(one, name="p", adaptive=True, score="absolute")
        first = one.predict("p", [ROW])["state"]
        ok(send(one, "p", rows(48, 1, noise=3), ids=list(range(48))))
        moved = every_way_in(one, "p")
        assert moved[0] > start
        assert moved[1] == "long_run"

        (tmp_path / "bundle").write_bytes(one.bundle("p"))
        with Service(tmp_path / "sidecar", f"--bundle={tmp_path / 'bundle'}") as sidecar:
            answer = sidecar.predict("p", [ROW])
            assert (answer["results"][0]["upper"], answer["guarantee"]["scope"]) == (start, "marginal")
            assert "state" not in answer

        remote = made(one, upstream.draw(200, 0), model={"upstream": "m"}, features=["a", "b"])
        ok(send(one, remote, upstream.draw(100, 1).to_dicts()))
        assert ok(one.api.post(f"/predictors/{remote}/recalibrate"))["calibration_rows"] == 100
        assert one.predict(remote, [[1, 2]])["results"][0]["prediction"] == -1

        one.kill(one.family())
        one.process.wait()
        one.start()
        assert every_way_in(one, "p") == moved
        assert codes(one.predict("p", [ROW], version=1)) == ["drifted"]

        shared = {"GIVEORTAKE_DATA_DIR": str(one.data_dir)}
        with Service(tmp_path / "two", environment=shared) as two, ThreadPoolExecutor(4) as pool:

            def overlapping(at):
                ids = list(range(10 * at, 10 * at + 30))
                return ok(send((one, two)[at % 2], "p", rows(30, at), ids=ids))["accepted"]

            assert sum(pool.map(overlapping, range(20))) + 48 == coverage(two, "p")["rows"] == 220
            ok(send(one, "p", [ROW]))
            until(lambda: two.predict("p", [ROW]) == one.predict("p", [ROW]))

        one.kill(one.family())
        one.process.wait()
        one.command.append("--feedback-days=0.000001")
        one.start()
        until(lambda: not stored(one, "feedback", "p"))
        assert stored(one, "feedback_ids", "p") == stored(one, "recent_ids", "p") == 0
        assert coverage(one, "p")["rows"] == 221
        problem(send(one, "p", [ROW], state=first), 422, "expired_state")
        ok(send(one, "p", [ROW], state=one.predict("p", [ROW])["state"]))

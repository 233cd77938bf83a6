"""Predictions, batches and feedback. Both sides have the same fitted model and calibration rows."""

import json
from functools import cache, partial

import polars as pl
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.peer import peer_server
from service_core.predictors.answers import Question
from service_core.predictors.predictor import Predictor
from service_core.tables.frames import frame_rows
from tests.service import Service

from . import peers
from .bench import Case, Run, mean_size
from .inputs import FEW_CLASSES, LEVELS, MANY_CLASSES, PLAIN, WIDE

NAME = "served"
PREDICT = f"/predictors/{NAME}/predict"


def as_tensors(table):
    kinds = {pl.Float64: "FP64", pl.String: "BYTES"}
    return [
        {"name": each.name, "shape": [len(each)], "datatype": kinds[each.dtype], "data": each.to_list()}
        for each in table
    ]


def from_tensors(response):
    return mean_size({each["name"]: each["data"] for each in response.json()["outputs"]})


def under(key):
    return lambda response: mean_size(response.json()[key])


def in_process(bench, mapie, table):
    predictor, theirs = (
        Predictor.load(bench.service.bundle(NAME)),
        Run(partial(peers.predict, mapie, table), mean_size),
    )
    ours = Run(lambda: predictor.answer(frame_rows(table, predictor.features), Question()).results, mean_size)
    yield "computation", ours, theirs
    yield "client", Run(partial(bench.client.predict, NAME, table), mean_size), theirs


def as_json(bench, mapie, table):
    """Beside MAPIE behind FastAPI. Bodies are written beforehand, and answers are read afterwards."""
    rows, url = table.to_dicts() if "kind" in table else table.rows(), bench.service.url

    def sent(path, body, answer):
        headers = {"Content-Type": "application/json"}
        return Run(partial(bench.post, path, json.dumps(body).encode(), headers=headers), answer)

    (bundle := bench.folder / "bundle.zip").write_bytes(bench.service.bundle(NAME))
    with (
        peer_server(mapie, bench.folder) as peer,
        Service(bench.folder / "sidecar", f"--bundle={bundle}") as alone,
    ):
        theirs = sent(peer, {"rows": rows}, under("results"))
        yield "HTTP", sent(PREDICT, {"rows": rows}, under("results")), theirs
        yield "sidecar", sent(f"{alone.url}/api/v1{PREDICT}", {"rows": rows}, under("results")), theirs
        yield (
            "KServe V2",
            sent(f"{url}/v2/models/{NAME}/infer", {"inputs": as_tensors(table)}, from_tensors),
            theirs,
        )
        frame = {"dataframe_split": {"columns": table.columns, "data": table.rows()}}
        yield "MLflow", sent(f"{url}/invocations", frame, under("predictions")), theirs


def every_way(bench, mapie, table):
    yield from in_process(bench, mapie, table)
    yield from as_json(bench, mapie, table)


def batches(bench, mapie, table):
    file, peer, client = bench.csv(table), partial(peers.predict, mapie), bench.client
    theirs = bench.on_files(peer, file)
    yield "HTTP", Run(partial(client.predict_to_file, NAME, file, bench.output), bench.written), theirs
    command = partial(bench.command, "predict", NAME, file, f"--output={bench.output}")
    yield "command", Run(command, bench.written), bench.script(peer, file)
    job = partial(client.score, NAME, client.datasets.upload(table))
    yield (
        "job",
        Run(job, lambda scored: bench.written(client.datasets.download(scored.dataset, bench.output))),
        theirs,
    )


def feedback(bench, mapie, table):
    file, peer = bench.csv(table), partial(peers.judged, mapie, bench.folder / "peer.sqlite")
    body = json.dumps({"rows": table.rows()}).encode()
    theirs = bench.on_files(peer, file)
    yield "HTTP", Run(lambda: bench.post(f"/predictors/{NAME}/feedback", body).json()["accepted"]), theirs
    yield "client", Run(lambda: bench.client.feedback(NAME, table).accepted), Run(partial(peer, table))
    yield "command", Run(lambda: bench.command("feedback", NAME, file)["accepted"]), bench.script(peer, file)


def served(feature, shape, sizes, estimator, ways=every_way, score=None, tolerance=1e-3, **options):
    @cache
    def published(bench):
        training, calibration = shape.table(20_000, seed=1), shape.table(10_001, seed=2)
        fitted = estimator.fit(peers.features(training), peers.targets(training))
        calibration = calibration.with_columns(y=peers.targets(calibration))
        chosen = score or ("lac" if shape.classes else "absolute")
        bench.client.calibrate(calibration, "y", name=NAME, model=fitted, score=chosen)
        return peers.conformalized(fitted, calibration, **options)

    def races(bench, table):
        return ways(bench, published(bench), table if ways is feedback else table.drop("y"))

    return Case(feature, shape, sizes, "MAPIE", races, tolerance)


def sets(score):
    logistic = linear_model.LogisticRegression()
    feature, sizes = f"Predict: logistic, {score}", (200, 20_000, 200_000)
    return served(feature, FEW_CLASSES, sizes, logistic, in_process, score, 0.5, conformity_score=score)


def with_kinds(estimator):
    encoder = OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(make_column_transformer((encoder, ["kind"]), remainder="passthrough"), estimator)


SOME, MANY, MOST = ((200, rows // 10, rows) for rows in (10_000, 200_000, 2_000_000))
BOOSTING, RIDGE = ensemble.HistGradientBoostingRegressor(early_stopping=False), linear_model.Ridge()

CASES = [
    served("Predict: boosting", PLAIN, MANY, BOOSTING),
    served("Predict: a deep forest", PLAIN, MANY, ensemble.RandomForestRegressor(30), in_process),
    served("Predict: ridge", WIDE, SOME, linear_model.Ridge()),
    served("Predict: ridge", LEVELS, MANY, with_kinds(RIDGE)),
    served("Predict: logistic", MANY_CLASSES, SOME, linear_model.LogisticRegression(max_iter=10)),
    *map(sets, ("lac", "aps", "top_k")),
    served("Batch: boosting", PLAIN, MOST, BOOSTING, batches),
    served("Batch: ridge", WIDE, SOME, linear_model.Ridge(), batches),
    served("Feedback", PLAIN, MANY, BOOSTING, feedback),
]

"""Uploads, calibrations, cross-validations and bootstraps."""

import json
from functools import partial

import numpy as np
from mapie.classification import CrossConformalClassifier
from mapie.regression import CrossConformalRegressor, JackknifeAfterBootstrapRegressor
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from service_core.tables.options import ReadOptions
from service_core.tables.reading import read_table
from tests.bootstrap.running import bootstrap
from tests.conformal.calibrating import calibrate
from tests.selection.running import cross_validate

from . import peers
from .bench import Case, Run, mean_size
from .inputs import FEW_CLASSES, LEVELS, MANY_CLASSES, PLAIN, WIDE, Shape

FEW, SOME, MANY, MOST = ((200, rows // 10, rows) for rows in (5_000, 20_000, 200_000, 2_000_000))
NEW_ROWS = 500
REPLICATES = 200


def flags(request):
    """The command line's arguments for a request."""
    for field, value in request.items():
        if field == "statistics":
            yield from value
        elif field == "candidates":
            yield from (f"--model={json.dumps(each)}" for each in value)
        else:
            yield f"--{field}={value if isinstance(value, str) else json.dumps(value)}"


def upload(bench, table):
    file, peer = bench.csv(table), partial(peers.stored, bench.folder / "peer.parquet")
    polars = bench.on_files(peer, file)
    yield "computation", Run(lambda: peer(read_table(file, ReadOptions()).frame)), polars
    with file.open("rb") as body:

        def send():
            body.seek(0)
            return bench.post("/datasets", body).json()["rows"]

        yield "HTTP", Run(send), polars
    yield "client", Run(lambda: bench.client.datasets.upload(file).rows), polars
    yield "command", Run(lambda: bench.command("upload", file)["rows"]), bench.script(peer, file)


def calibration(feature, shape, sizes, peer, *, fitting=False, every_way=False, **request):
    """From a table to the answers for some new rows."""

    def races(bench, table):
        new, client = shape.table(NEW_ROWS, seed=1).drop("y"), bench.client
        theirs = Run(partial(peer, new, table), mean_size)

        def through_client(source):
            client.calibrate(source, "y", name="made", **request)
            return client.predict("made", new)

        yield "computation", Run(lambda: calibrate(table, **request).answer(new).results, mean_size), theirs
        yield "HTTP", Run(partial(through_client, client.datasets.upload(table)), mean_size), theirs
        if every_way:
            yield "client", Run(partial(through_client, table), mean_size), theirs
            file = bench.csv(table)
            command = partial(bench.command, "calibrate", file, "--target=y", "--name=made", *flags(request))
            ours = Run(command, lambda _: mean_size(client.predict("made", new)))
            yield "command", ours, bench.script(partial(peer, new), file)

    learned = "score" in request or "model" not in request
    return Case(f"Calibrate: {feature}", shape, sizes, "MAPIE", races, 0.15, fitting, learned)


def split(name, estimator, shape, sizes, params=None, **options):
    model = {"estimator": name, "params": params or {}}
    return calibration(name, shape, sizes, partial(peers.split, estimator), model=model, **options)


def crossed(method, shape, sizes, mapie):
    model = {"estimator": "logistic", "params": {"alpha": 1}} if shape.classes else {"estimator": "ridge"}
    return calibration(method, shape, sizes, partial(peers.crossed, mapie), model=model, method=method)


def analysis(path, compute, answer, peer, request, every_way):
    def races(bench, table):
        theirs, method = Run(partial(peer, table)), path.removesuffix("s").replace("validation", "validate")
        call = getattr(bench.client, method.replace("-", "_"))
        dataset = bench.service.upload(table)
        yield "computation", Run(partial(compute, table), answer), theirs
        yield (
            "HTTP",
            Run(lambda: bench.service.result(f"/{path}", dataset=dataset, **request), answer),
            theirs,
        )
        if every_way:
            yield "client", Run(lambda: call(table, **request).as_json(), answer), theirs
            file = bench.csv(table)
            ours = Run(partial(bench.command, method, file, *flags(request)), answer)
            yield "command", ours, bench.script(peer, file)

    return races


def cross_validation(feature, shape, sizes, peer, candidate, *, fitting=False, every_way=False, **fields):
    races = analysis(
        "cross-validations",
        lambda table: cross_validate(table, candidate, **fields),
        lambda result: result["candidates"][result["best"]]["error"],
        peer,
        {"target": "y", "candidates": [candidate], **fields},
        every_way,
    )
    return Case(f"Cross-validate: {feature}", shape, sizes, "scikit-learn", races, 0.05, fitting)


def resampling(feature, shape, sizes, name, peer, *, every_way=False, **request):
    request["replicates"] = REPLICATES
    races = analysis(
        "bootstraps",
        lambda table: bootstrap(table, **request),
        lambda result: result["estimates"][0]["standard_error"],
        partial(peer, REPLICATES),
        request,
        every_way,
    )
    return Case(f"Bootstrap: {feature}", shape, sizes, name, races, 0.25)


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def with_kinds(estimator):
    encoder = OneHotEncoder(max_categories=100, handle_unknown="infrequent_if_exist")
    return make_pipeline(make_column_transformer((encoder, ["kind"]), remainder=StandardScaler()), estimator)


RIDGE, LOGISTIC = scaled(linear_model.Ridge()), scaled(linear_model.LogisticRegression())
LINEAR, WEAK, TWENTY = linear_model.LinearRegression(), {"alpha": 0.01}, {"n_estimators": 20}
BOOSTING, POISSON = ensemble.HistGradientBoostingRegressor(), linear_model.PoissonRegressor(alpha=0)
FOREST, EXTRA_TREES = ensemble.RandomForestRegressor(**TWENTY), ensemble.ExtraTreesRegressor(**TWENTY)
ON_RIDGE, PATH = {"model": {"estimator": "ridge"}}, {"grid": {"alpha": "path"}}


def squared(estimator):
    return partial(peers.cross_validated, estimator, "neg_mean_squared_error")


CASES = [
    *(
        Case("Upload: CSV", shape, sizes, "Polars", upload)
        for shape, sizes in ((PLAIN, MOST), (WIDE, SOME), (LEVELS, MOST))
    ),
    split("linear", LINEAR, PLAIN, MOST, every_way=True),
    split("ridge", RIDGE, WIDE, SOME),
    split("ridge", with_kinds(linear_model.Ridge()), LEVELS, MANY),
    split("lasso", scaled(linear_model.Lasso(**WEAK)), PLAIN, MANY, WEAK),
    split("elastic_net", scaled(linear_model.ElasticNet(**WEAK)), PLAIN, MANY, WEAK),
    split("poisson", POISSON, PLAIN, MANY, fitting=True),
    split("logistic", LOGISTIC, MANY_CLASSES, (20_000,), {"alpha": 1}, fitting=True),
    split("decision_tree", tree.DecisionTreeRegressor(), PLAIN, MANY, fitting=True),
    split("random_forest", FOREST, PLAIN, SOME, TWENTY, fitting=True),
    split("extra_trees", EXTRA_TREES, PLAIN, SOME, TWENTY, fitting=True),
    split("gradient_boosting", BOOSTING, PLAIN, MANY, fitting=True),
    split("nearest_neighbors", scaled(neighbors.KNeighborsRegressor()), PLAIN, SOME, fitting=True),
    calibration(
        "normalized",
        PLAIN,
        MANY,
        partial(peers.split_normalized, RIDGE),
        fitting=True,
        score="normalized",
        **ON_RIDGE,
    ),
    calibration("quantile", PLAIN, MANY, peers.split_quantiles, fitting=True, score="quantile", **ON_RIDGE),
    calibration("auto, beside CQR", PLAIN, FEW, peers.split_quantiles, fitting=True),
    crossed("cv_plus", PLAIN, MANY, CrossConformalRegressor(RIDGE, cv=10)),
    crossed("jackknife_plus", PLAIN, (200, 2_000), CrossConformalRegressor(RIDGE, cv=-1)),
    crossed("jackknife_after_bootstrap", PLAIN, SOME, JackknifeAfterBootstrapRegressor(RIDGE, resampling=50)),
    crossed("cross_conformal", FEW_CLASSES, SOME, CrossConformalClassifier(LOGISTIC, cv=10)),
    cross_validation("linear", PLAIN, MOST, squared(LINEAR), {"estimator": "linear"}, every_way=True),
    cross_validation("ridge", WIDE, SOME, squared(RIDGE), {"estimator": "ridge"}),
    cross_validation(
        "ridge", LEVELS, MANY, squared(with_kinds(linear_model.Ridge())), {"estimator": "ridge"}
    ),
    cross_validation("lasso path", Shape(50), MANY, peers.lasso_path, {"estimator": "lasso", **PATH}),
    # The peer never scales the columns anew for each row that is left out, as our default does.
    *(
        cross_validation(
            f"ridge path, leave-one-out, {'standardised' if standardize else 'unscaled'}",
            Shape(50),
            MANY,
            peers.ridge_left_out,
            {"estimator": "ridge", "standardize": standardize, **PATH},
            folds={"scheme": "leave_one_out"},
        )
        for standardize in (True, False)
    ),
    cross_validation(
        "gradient_boosting", PLAIN, SOME, squared(BOOSTING), {"estimator": "gradient_boosting"}, fitting=True
    ),
    resampling(
        "mean",
        PLAIN,
        MOST,
        "SciPy",
        partial(peers.bootstrapped, np.mean),
        statistics=["mean(y)"],
        every_way=True,
    ),
    resampling(
        "median", PLAIN, MOST, "SciPy", partial(peers.bootstrapped, np.median), statistics=["median(y)"]
    ),
    resampling("least squares", PLAIN, MANY, "NumPy", peers.refitted, target="y"),
    resampling("least squares", Shape(100), SOME, "NumPy", peers.refitted, target="y"),
]

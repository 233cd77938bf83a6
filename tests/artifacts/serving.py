"""A model's file on its way to answers, as the service takes it."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

from service_core.errors import Invalid
from service_core.models.artifacts.artifact import Artifact
from service_core.models.artifacts.formats import bind, format_of, read_artifact
from service_core.models.kinds import Model
from service_core.parts import Part, pack, unpack
from service_core.tables.frames import describe_features, frame_rows
from tests.real_tables import real_table

TARGETS = {
    "amount": ("credit", "Price"),
    "two": ("credit", "Status"),
    "many": ("penguins", "species"),
}


class Held(Part):
    model: Model


@cache
def task(name, size=1_200):
    """Features with gaps and categories, as pandas holds them, and amounts or class numbers."""
    source, target = TARGETS[name]
    table = pd.DataFrame(real_table(source).head(size).to_dict(as_series=False))
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    targets = table.pop(target)
    return table, (targets / 1_000 if name == "amount" else targets.cat.codes).to_numpy()


def as_dataset(table):
    table = pd.DataFrame(table)
    columns = {
        str(name): cells.astype(object).where(cells.notna(), None).tolist() for name, cells in table.items()
    }
    return pl.DataFrame(columns, strict=False)


def stored(path):
    return unpack(Artifact, pack(read_artifact(path, format_of(path, pickle_allowed=False))))


def features_and_rows(artifact, table):
    frame, signature = as_dataset(table), artifact.signature
    seen = describe_features(frame, signature.columns(None, frame.columns))
    features = [each.feature(column) for each, column in zip(signature.inputs, seen, strict=True)]
    return features, frame_rows(frame, features)


def served(path, table):
    artifact = stored(path)
    features, rows = features_and_rows(artifact, table)
    model = unpack(Held, pack(Held(model=bind(artifact, features, rows)))).model
    assert model.outputs == artifact.signature.outputs
    return model.predict(rows)


def own_answers(estimator, table):
    return np.reshape(getattr(estimator, "predict_proba", estimator.predict)(table), (len(table), -1))


def refusal(path):
    with pytest.raises(Invalid) as caught:
        stored(path)
    return f"{caught.value.code}: {caught.value.detail}"


def outcomes_of_damage(path, versions):
    """The codes that reading each version of a file ends in. Any other error, or a crash, fails the test."""
    form, codes = format_of(path, pickle_allowed=False), set()
    for content in versions:
        path.write_bytes(content)
        try:
            read_artifact(path, form)
            codes.add("read")
        except Invalid as error:
            codes.add(error.code)
    return codes


def with_bytes_changed(content, count, alphabet, end=None):
    generator = np.random.default_rng(0)
    for _ in range(count):
        changed = bytearray(content)
        changed[generator.integers(end or len(content))] = generator.choice(list(alphabet))
        yield bytes(changed)

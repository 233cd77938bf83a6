"""Feedback in this process, by the steps that the service takes, without its store."""

import numpy as np
import polars as pl

from service_core.predictors.answers import Question
from service_core.predictors.evidence import Examiner, feedback_columns
from service_core.predictors.served import Served
from service_core.predictors.watch import Watch
from service_core.tables.frames import frame_rows
from tests.conformal.calibrating import GUESS, calibrate


def draw(generator, count, noise=1):
    guess = generator.uniform(50, 60, count)
    return pl.DataFrame({"guess": guess, "y": guess + noise * generator.normal(size=count)})


def noisy(count, seed=0, score="absolute", **request):
    """A predictor whose errors are standard normal."""
    return calibrate(
        draw(np.random.default_rng([seed, 0]), count), model=GUESS, score=score, **request
    ).predictor


class Stream:
    def __init__(self, predictor, seed=0):
        self.predictor, self.watch = predictor, Watch.start(predictor)
        self.generator = np.random.default_rng([seed, 1])
        self.standings = [self.watch.standing("bundle", 0)]

    @property
    def served(self):
        return Served("made", 1, self.predictor, self.standings[-1])

    def draw(self, count, noise=1):
        return draw(self.generator, count, noise)

    def answer(self, table, **question):
        return self.served.answer(frame_rows(table, self.predictor.features), Question(**question))

    def covers(self, table, **question):
        results, truths = self.answer(table, **question).results, table["y"].to_numpy()
        if "set" in results:
            return np.array([truth in each for truth, each in zip(truths, results["set"], strict=True)])
        return (results["lower"] <= truths) & (truths <= results["upper"])

    def feed(self, table, revision=None):
        examiner = Examiner(self.predictor, lambda at: self.standings[at].position, self.generator)
        revisions = np.full(len(table), self.served.revision if revision is None else revision)
        evidence = examiner.examine(frame_rows(table, feedback_columns(self.predictor)), revisions)
        self.watch = self.watch.after(self.predictor, evidence, len(self.standings))
        self.standings.append(self.watch.standing("bundle", len(self.standings)))

    def replay(self, table, batch, **question):
        """Whether each row was covered, when each batch's feedback follows its answers."""
        covered = []
        for part in table.iter_slices(batch):
            covered.append(self.covers(part, **question))
            self.feed(part)
        return np.concatenate(covered)

"""The default intervals and sets at 90% beside MAPIE, crepes and conformal-tights, on one thread.

python -m benchmarks.tightness FOLDER --results tightness.jsonl --tights-python tights/bin/python

conformal-tights brings Darts and another build of XGBoost, so it gets an environment of its own:

python -m venv tights && tights/bin/pip install conformal-tights

Each result is added to the file as it comes. A peer that is already there is not run again. Ours always is,
and its latest result counts. `--sides ours` runs it alone, and a bare `--sides` only prints the summary.
"""

import argparse
import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.tables import CLASS, NUMBER, SETS, SOURCES, load, splits
from benchmarks.tightness_peers import CONFIDENCE, Problem, Reply, peers, timed
from service_core.tables.frames import frame_rows
from tests.conformal.calibrating import calibrate

KEY = ["table", "split", "side"]


def ours(problem):
    made, seconds = timed(lambda: calibrate(problem.known, target=problem.target, task=problem.task))
    results = made.answer(problem.new, confidence=CONFIDENCE).results
    if problem.task == CLASS:
        probabilities = made.predictor.committee.predict(frame_rows(problem.new, made.predictor.features))
        return Reply(probabilities[:, 0].max(axis=1), results["set"], seconds)
    return Reply(results["prediction"], np.column_stack([results["lower"], results["upper"]]), seconds)


def judge_intervals(ends, truths):
    """Each row's Winkler score, and whether it is covered."""
    lower, upper = ends.T
    missed_by = np.maximum(lower - truths, 0) + np.maximum(truths - upper, 0)
    return upper - lower + 2 / (1 - CONFIDENCE) * missed_by, missed_by == 0


def judge_sets(sets, truths):
    """Each row's set size, and whether it is covered."""
    covered = [truth in labels for truth, labels in zip(truths, sets, strict=True)]
    return np.array([len(labels) for labels in sets]), np.array(covered)


JUDGES = {NUMBER: judge_intervals, CLASS: judge_sets}


def measure(side, table, number):
    known, test = splits(table, number)
    reply = side(Problem(known, test.drop(table.target), table.target, table.task, number))
    scores, covered = JUDGES[table.task](reply.regions, test[table.target].to_numpy())
    fifths = np.array_split(covered[np.argsort(reply.predictions, kind="stable")], 5)
    return {
        "score": float(scores.mean()),
        "coverage": covered.mean(),
        "fifths": [fifth.mean() for fifth in fifths],
        "fit_seconds": reply.fit_seconds,
    }


def kept(path):
    """The latest result under each key."""
    records = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {tuple(record[field] for field in KEY): record for record in records}


def run(names, options):
    done, rivals = kept(options.results), peers(options.tights_python)
    for number, name in product(range(options.splits), names):
        table = load(name, options.folder)
        for label, side in (rivals[table.task] | {"ours": ours}).items():
            key = (name, number, label)
            if label not in options.sides or (key in done and side is not ours):
                continue
            record = dict(zip(KEY, key, strict=True)) | measure(side, table, number)
            with options.results.open("a") as results:
                results.write(json.dumps(record) + "\n")
            print(*key, f"{record['fit_seconds']:.1f} s", file=sys.stderr)


def means(records):
    """A row for each table and side, over the splits that all sides of that table have."""
    sides = pl.col("side").n_unique()
    complete = pl.DataFrame(records).filter(sides.over("table", "split") == sides.over("table"))
    # Averaged first, since the lowest of five noisy shares is low by chance alone.
    fifths = [pl.col("fifths").list.get(place).mean() for place in range(5)]
    return complete.group_by("table", "side").agg(
        pl.col("score", "coverage", "fit_seconds").mean(),
        lowest_fifth=pl.min_horizontal(fifths),
        splits=pl.len(),
    )


def print_table(name, sides):
    """Returns our score over the best peer's, if there are both."""
    print(f"\n{name}, splits: {sides['splits'][0]}")
    for side in sides.sort("score").iter_rows(named=True):
        print(
            "  {side:<14}{score:>12.6g}  coverage {coverage:.3f}  lowest fifth {lowest_fifth:.3f}  "
            "fit {fit_seconds:5.1f} s".format(**side)
        )
    scores = dict(sides.select("side", "score").iter_rows())
    if "ours" not in scores or len(scores) == 1:
        return None
    ratio = scores.pop("ours") / min(scores.values())
    print(f"  ours over the best peer: {ratio:.3f}")
    return ratio


def summarize(sides):
    tables = sides.partition_by("table", as_dict=True)
    ratios = {name: print_table(name, tables[(name,)]) for name in SOURCES if (name,) in tables}
    print()
    for (group, sources), task in product(SETS.items(), JUDGES):
        chosen = {name: ratios[name] for name in sources if sources[name].task == task and ratios.get(name)}
        if chosen:
            worst = max(chosen, key=chosen.get)
            coverage = sides.filter(pl.col("table").is_in(list(chosen)), side="ours")["coverage"].mean()
            print(
                f"{group}, {task}, tables: {len(chosen)}; ours over the best peer "
                f"{np.exp(np.log(list(chosen.values())).mean()):.3f}, "
                f"at worst {chosen[worst]:.3f} on {worst}; coverage {coverage:.3f}"
            )


def main():
    sides = [label for rivals in peers(None).values() for label in rivals] + ["ours"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds the CSV files of the shared set")
    parser.add_argument("--results", type=Path, required=True, help="a JSON-lines file")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--tables", nargs="+", choices=SOURCES, metavar="TABLE", help="in place of sets")
    parser.add_argument("--sides", nargs="*", choices=sides, default=sides)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--tights-python", help="an interpreter that has conformal-tights")
    options = parser.parse_args()
    if "tights" in options.sides and not options.tights_python:
        parser.error("give --tights-python, or --sides without tights")
    names = options.tables or [name for group in options.sets for name in SETS[group]]
    with threadpool_limits(1):
        run(names, options)
    records = kept(options.results).values()
    if asked := [each for each in records if each["table"] in names and each["split"] < options.splits]:
        summarize(means(asked))


if __name__ == "__main__":
    main()

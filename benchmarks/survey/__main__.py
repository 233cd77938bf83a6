"""Every feature through every interface, beside a peer, worst gap first: python -m benchmarks.survey

Everything runs on one core, the service and its callers too. It needs Linux, and about half an hour.
"""

import argparse
import json
import logging
import math
import os
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

from .measuring import measure, processor_time
from .ranking import ranked


def rows_of(case, bench, clock):
    for size in case.sizes:
        theirs = {}
        for interface, ours, peer in case.races(bench, case.shape.table(size)):
            if peer not in theirs:
                result, cost = measure(peer.work, clock, cold=size <= 200)
                theirs[peer] = peer.answer(result), cost
            result, cost = measure(ours.work, clock, cold=size <= 200)
            answer, (expected, peer_cost) = ours.answer(result), theirs[peer]
            agrees = math.isclose(answer, expected, rel_tol=case.tolerance) or (
                case.may_be_tighter and answer < expected
            )
            assert agrees or size < case.sizes[-1], f"{interface} gives {answer}, and the peer {expected}"
            yield {
                "feature": case.feature,
                "shape": str(case.shape),
                "rows": size,
                "interface": interface,
                "peer": case.peer,
                "mostly_fitting": case.mostly_fitting,
                **vars(cost),
                **{f"peer_{name}": value for name, value in vars(peer_cost).items()},
            }
    for dataset in list(bench.client.datasets):
        bench.client.datasets.delete(dataset.id)


def survey(only, clock):
    # Libraries count the cores as they are imported.
    from tests.service import Service

    from . import analysing, serving
    from .bench import Bench

    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), f"--predictor={serving.NAME}") as service,
    ):
        bench = Bench(service)
        for case in analysing.CASES + serving.CASES:
            if re.search(only, f"{case.feature}, {case.shape}"):
                yield from rows_of(case, bench, clock)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the cases' names")
    parser.add_argument("--core", type=int, default=min(os.sched_getaffinity(0)))
    parser.add_argument(
        "--busy", action="store_true", help="count processor time, as the machine has other work"
    )
    asked = parser.parse_args()
    os.sched_setaffinity(0, {asked.core})
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    rows = []
    for row in survey(asked.only, processor_time if asked.busy else time.perf_counter):
        print(json.dumps(row), file=sys.stderr, flush=True)
        rows.append(row)
    print(ranked(rows))

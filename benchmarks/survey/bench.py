"""What a case is, and what it has to work with."""

import json
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from giveortake import Client

from . import peers
from .inputs import Shape


@dataclass(frozen=True)
class Run:
    work: Callable[[], Any]
    """What is timed."""
    answer: Callable[[Any], float] = float
    """One number from its result, on which both sides must agree."""


@dataclass(frozen=True)
class Case:
    feature: str
    shape: Shape
    sizes: tuple[int, ...]
    """In rows. The last is ten times the one before."""
    peer: str
    races: Callable[[Bench, pl.DataFrame], Iterator[tuple[str, Run, Run]]]
    """For a table: each interface, with our run and the peer's."""
    tolerance: float = 1e-6
    """How far the answers may differ at the largest size, where each side draws its own samples."""
    mostly_fitting: bool = False
    """Whether scikit-learn takes most of the time on both sides."""
    may_be_tighter: bool = False
    """Whether each side learns the intervals' shape in its own way."""


class Bench:
    def __init__(self, service):
        self.service, self.folder = service, service.folder
        self.client = Client(service.url, api_key="", on_warning=lambda _: None)
        self.output = self.folder / "output.csv"

    def csv(self, table):
        table.write_csv(file := self.folder / "input.csv")
        return file

    def post(self, path, body, **options):
        response = self.service.api.post(path, content=body, **options)
        assert response.is_success, response.text
        return response

    def command(self, *arguments):
        """What our command line prints, as JSON."""
        command = [sys.executable, "-m", "giveortake", *arguments, "--json", f"--url={self.service.url}"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def on_files(self, peer, file):
        return Run(lambda: peers.on_files(peer, file, self.output), self.written)

    def script(self, peer, file):
        """The peer in a new process, as a command is."""
        (pickled := self.folder / "peer.pickle").write_bytes(pickle.dumps(peer))
        command = [sys.executable, "-m", peers.__name__, pickled, file, self.output]
        return Run(lambda: subprocess.run(command, capture_output=True, check=True), self.written)

    def written(self, _):
        result = pl.read_csv(self.output, schema_overrides={"set": pl.String})
        return result.item() if "answer" in result else mean_size(result)


def mean_size(results):
    """Of intervals or sets, in any form that Polars reads. A set counts as 1 even if it is empty."""
    results = pl.DataFrame(results, infer_schema_length=None)
    if "set" not in results:
        return (results["upper"] - results["lower"]).mean()
    sets = (
        results["set"].fill_null("").str.split(",") if results["set"].dtype == pl.String else results["set"]
    )
    return sets.list.len().clip(1).mean()

"""A predictor under the name and number that it answers to, with what feedback has made of it."""

import hashlib
import re
from dataclasses import dataclass, field, replace

from ..errors import Invalid, quoted
from ..parts import Part
from ..shapes import Notice
from ..stats.drift.tracking import Position
from ..tables.schema import Rows
from .adapting import refuse_distributions
from .answers import Answer, Guarantee, Question, Side
from .calibration import Cut
from .predictor import Predictor

_STATE = re.compile(r"([1-9]\d{0,8})-(\d{1,15})-[0-9a-f]{12}", re.ASCII)
_MOST_CUTS = 64


class Standing(Part):
    """All that serving needs of a version's feedback."""

    bundle: str
    """The version's blob, which no other version has."""
    revision: int = 0
    """How many batches it has taken."""
    alarm: str | None = None
    position: Position | None = None
    """An adaptive predictor's thresholds, once they have moved."""


@dataclass(frozen=True)
class Served:
    name: str
    version: int
    predictor: Predictor
    standing: Standing | None = None
    """None where no feedback can come. An adaptive predictor is then a static one, and promises as much."""
    _cuts: dict[tuple[float, Side], Cut] = field(default_factory=dict, init=False, compare=False)

    @property
    def adapts(self) -> bool:
        return self.standing is not None and bool(self.predictor.calibration.tracked)

    @property
    def revision(self) -> int:
        return self.standing.revision if self.standing else 0

    def answer(self, rows: Rows, question: Question) -> Answer:
        return self.predictor.answer(rows, question, self.cut_for(question))

    def cut_for(self, question: Question) -> Cut:
        if self.adapts:
            refuse_distributions(question)
        if (cut := self._cuts.get(key := (question.confidence, question.side))) is None:
            cut = self._cut(*key)
            if len(self._cuts) < _MOST_CUTS:
                self._cuts[key] = cut
        return cut

    def state(self, revision: int) -> str:
        """Names the thresholds after that many batches. Its digest ties it to this very version."""
        text = f"{self.standing and self.standing.bundle} {revision}"
        return f"{self.version}-{revision}-{hashlib.blake2b(text.encode(), digest_size=6).hexdigest()}"

    def revision_of(self, state: str) -> int:
        if not self.adapts:
            raise Invalid(
                "invalid_state",
                f"state: version {self.version} of {quoted(self.name)} is not adaptive, so its answers have "
                "no state; leave it out",
            )
        if state != self.state(revision := parse_state(state)[1]):
            raise Invalid(
                "invalid_state",
                f"state: {quoted(state)} is not from version {self.version} of {quoted(self.name)}; send "
                "each version's rows apart, with its `version` and the states that its answers carried",
            )
        return revision

    def _cut(self, confidence: float, side: Side) -> Cut:
        standing, predictor = self.standing, self.predictor
        if standing and self.adapts:
            position = standing.position or predictor.adapting.start.position
            cut = replace(
                predictor.adapting.cut(position, confidence, side), state=self.state(standing.revision)
            )
        else:
            cut = predictor.cut(confidence, side)
        if not (standing and standing.alarm):
            return cut
        nothing = Guarantee(coverage=None, scope="none", assumes=cut.guarantee.assumes)
        return replace(cut, guarantee=nothing, warnings=(Notice(code="drifted", message=standing.alarm),))


def parse_state(state: str) -> tuple[int, int]:
    """The version and the revision that a state claims to be of."""
    if not (found := _STATE.fullmatch(state)):
        raise Invalid(
            "invalid_state",
            f"state: {quoted(state)} is not one that an answer carried; send it back unchanged, or leave it "
            "out to have the rows judged by the present thresholds",
        )
    return int(found[1]), int(found[2])

"""The mark that training rows leave in a model's trees."""

import treelite

from ...parts import Part
from ...tables.schema import Rows
from ..steps import Step
from ..tree_reading import Precision


class Footprint(Part):
    @classmethod
    def of(
        cls, model: treelite.Model, steps: tuple[Step, ...], *, precision: Precision
    ) -> "Footprint | None":
        """`steps` lead from the signature's inputs to the trees' columns. None if the trees keep no counts."""
        return None

    def left_by(self, rows: Rows) -> bool:
        """Whether `rows` hold the model's training rows, beyond any doubt of chance."""
        return False

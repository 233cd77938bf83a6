"""Made-up tables, of the shapes that break a slow design."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Shape:
    columns: int = 10
    classes: int = 0
    levels: int = 0
    """Of a further column, `kind`."""

    def __str__(self):
        counts = {"columns": self.columns, "classes": self.classes, "levels": self.levels}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)

    def table(self, rows, seed=0):
        """Features x0, x1 and so on, and a target y: a class, or a positive number of uneven spread."""
        random = np.random.default_rng(seed)
        values = random.normal(size=(self.columns, rows))
        target = 20 + values[0] + np.sin(2 * values[1]) + random.normal(size=rows) * np.exp(values[2] / 4)
        columns = {}
        if self.classes:
            target = np.arange(rows) % self.classes
            centres = np.random.default_rng(self.classes).normal(size=(self.columns, self.classes))
            values += np.log10(self.classes) * centres[:, target]
            target = "class " + pl.Series(target).cast(pl.String)
        if self.levels:
            columns["kind"] = "kind " + pl.Series(random.integers(0, self.levels, rows)).cast(pl.String)
        return pl.DataFrame(
            {f"x{at}": each.round(4) for at, each in enumerate(values)} | columns | {"y": target}
        )


PLAIN, WIDE, LEVELS = Shape(), Shape(columns=1000), Shape(levels=10_000)
FEW_CLASSES, MANY_CLASSES = Shape(classes=10), Shape(classes=1000)

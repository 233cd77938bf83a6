"""The survey's rows as a Markdown table."""

from itertools import groupby
from operator import itemgetter

_KEY = itemgetter("feature", "shape", "interface")
_HEAD = (
    "Feature",
    "Largest input",
    "Interface",
    "Ours",
    "Peer",
    "Ratio",
    "At a tenth",
    "At 200 rows",
    "Growth",
    "MB",
)


def ratio(row):
    times = row["peer_seconds"] / max(row["seconds"], 1e-6)
    return f"{times:.2g}×" if times < 10 else f"{times:.0f}×"


def seconds(value):
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.1f} s"


def cells(sizes):
    """One case and interface, from its rows by their size."""
    large = sizes[max(sizes)]
    tenth, small = sizes.get(large["rows"] // 10), sizes.get(200)
    return (
        large["feature"] + " †" * large["mostly_fitting"],
        f"{large['rows']:,} rows, {large['shape']}",
        large["interface"],
        seconds(large["seconds"]),
        f"{large['peer']}, {seconds(large['peer_seconds'])}",
        ratio(large),
        ratio(tenth) if tenth else "",
        f"{seconds(small['seconds'])}, {ratio(small)}" if small else "",
        f"{large['seconds'] / max(tenth['seconds'], 1e-6):.0f}×" if tenth else "",
        f"{large['megabytes']:,.0f}, {large['peer_megabytes']:,.0f}",
    )


def gap(sizes):
    large = sizes[max(sizes)]
    return large["mostly_fitting"], large["peer_seconds"] / max(large["seconds"], 1e-6)


def ranked(rows):
    races = [{row["rows"]: row for row in race} for _, race in groupby(sorted(rows, key=_KEY), _KEY)]
    lines = [_HEAD, ["---"] * len(_HEAD), *map(cells, sorted(races, key=gap))]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)

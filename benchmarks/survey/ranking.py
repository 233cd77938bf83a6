"""The survey's rows as Markdown tables: a line for each case, worst gap first."""

from collections import defaultdict

_OWN_COLUMNS = ("computation", "HTTP")
_HEAD = (
    "Feature",
    "Largest input",
    "Peer",
    "Computation",
    "HTTP",
    "Other interfaces",
    "200 rows",
    "Growth",
    "MB: ours, peer",
)


def gap(row):
    return row["peer_seconds"] / max(row["seconds"], 1e-6)


def ratio(row):
    return f"{gap(row):.2g}×" if gap(row) < 9.95 else f"{gap(row):.0f}×"


def seconds(value):
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.1f} s"


def largest(rows):
    """Each interface's row at the case's largest size."""
    most = max(row["rows"] for row in rows)
    return {row["interface"]: row for row in rows if row["rows"] == most}


def cells(rows):
    """The last three are those of HTTP or, where a case lacks it, of the client."""
    large = largest(rows)
    main = large.get("HTTP") or large["client"]
    sizes = {row["rows"]: row for row in rows if row["interface"] == main["interface"]}
    tenth, small = sizes.get(main["rows"] // 10), sizes.get(200)
    return (
        main["feature"],
        f"{main['rows']:,} rows, {main['shape']}",
        f"{main['peer']}, {seconds(main['peer_seconds'])}",
        *(ratio(large[name]) if name in large else "" for name in _OWN_COLUMNS),
        ", ".join(f"{name} {ratio(row)}" for name, row in large.items() if name not in _OWN_COLUMNS),
        seconds(small["seconds"]) if small else "",
        f"{main['seconds'] / max(tenth['seconds'], 1e-6):.0f}×" if tenth else "",
        f"{main['megabytes']:,.0f}, {main['peer_megabytes']:,.0f}",
    )


def table(cases):
    in_order = sorted(cases, key=lambda rows: min(map(gap, largest(rows).values())))
    lines = [_HEAD, ["---"] * len(_HEAD), *map(cells, in_order)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def ranked(rows):
    """The cases whose time is ours, and then those that are mostly scikit-learn's fitting."""
    parts = {False: defaultdict(list), True: defaultdict(list)}
    for row in rows:
        parts[row["mostly_fitting"]][row["feature"], row["shape"]].append(row)
    return "\n\n".join(table(cases.values()) for cases in parts.values() if cases)

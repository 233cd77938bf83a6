"""A frame as the bytes of each format."""

import io
import json

import polars as pl


def saved(write):
    def save(frame):
        file = io.BytesIO()
        write(frame, file)
        return file.getvalue()

    return save


FORMATS = {
    "csv": saved(pl.DataFrame.write_csv),
    "tsv": saved(lambda frame, file: frame.write_csv(file, separator="\t")),
    "parquet": saved(pl.DataFrame.write_parquet),
    "arrow_file": saved(pl.DataFrame.write_ipc),
    "arrow_stream": saved(pl.DataFrame.write_ipc_stream),
    "json": saved(pl.DataFrame.write_json),
    "json_rows": lambda frame: json.dumps({"rows": frame.to_dicts()}, default=str).encode(),
    "json_lines": saved(pl.DataFrame.write_ndjson),
}


def overstated(form):
    """Two houses, in a file that states a size which no machine can allocate."""
    frame = pl.DataFrame(
        {"area": [1.5, 2.5], "town": ["Ayr", "Berwick-upon-Tweed"], "sold": ["2024-05-01"] * 2}
    )
    if form == "parquet":
        content = bytearray(FORMATS[form](frame))
        content[12] ^= 0x55  # The first page's count of values becomes negative.
    else:
        write = frame.write_ipc if form == "arrow_file" else frame.write_ipc_stream
        content = bytearray(write(None, compression="zstd").getvalue())
        # Each buffer's unpacked length is the eight bytes before Zstandard's signature.
        content = content.replace(b"\0\x28\xb5\x2f\xfd", b"\x55\x28\xb5\x2f\xfd")
    return bytes(content)


def column_file(*cells):
    """A CSV file whose second column, `x`, holds `cells`."""
    return "id,x\n" + "".join(f'r{row},"{cell}"\n' for row, cell in enumerate(cells))


def messages(table):
    return [f"{warning.code}: {warning.message}" for warning in table.warnings]

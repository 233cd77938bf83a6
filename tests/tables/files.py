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


def column_file(*cells):
    """A CSV file whose second column, `x`, holds `cells`."""
    return "id,x\n" + "".join(f'r{row},"{cell}"\n' for row, cell in enumerate(cells))


def messages(table):
    return [f"{warning.code}: {warning.message}" for warning in table.warnings]

"""gzip, around a table of any format."""

import gzip
import zlib
from pathlib import Path

from ...errors import Invalid, TooLarge

_BLOCK_BYTES = 2**20


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def unpack(path: Path, target: Path, megabytes: int) -> None:
    """Stops as soon as the content passes the limit."""
    try:
        with gzip.open(path) as packed, target.open("wb") as file:
            while block := packed.read(_BLOCK_BYTES):
                if file.tell() + len(block) > megabytes * 2**20:
                    raise TooLarge(
                        "body_too_large",
                        f"the file unpacks to more than the limit of {megabytes:,} MB; send less at a time",
                    )
                file.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid("damaged_file", f"the gzip file is damaged or cut short ({error})") from None

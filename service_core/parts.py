"""Immutable values made of JSON and arrays, and the zip file that holds one.

The file has `manifest.json`, and an `arrays/N.npy` for each array that the manifest names. Loading it
runs no code, and runs every part's validators: that is where a part checks its shapes and indices.
"""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass
from tokenize import TokenError
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import core_schema

from .arrays import Floats, Integers
from .errors import Invalid, TooLarge

MAX_UNPACKED_BYTES = 4 * 2**30
_MANIFEST = "manifest.json"


class Part(BaseModel):
    """Something stored. A field that is added later needs a default, so that old files still open."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


@dataclass(frozen=True)
class Stored:
    """Marks an array field of a part. The array is always of this type, C-ordered and aligned."""

    dtype: DTypeLike
    dimensions: int = 1

    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            self._load,
            serialization=core_schema.plain_serializer_function_ser_schema(
                self._save, info_arg=True, when_used="json"
            ),
        )

    def _load(self, value: Any, info: core_schema.ValidationInfo[Any]) -> NDArray[Any]:
        if info.context is not None:
            value = _read_array(info.context, str(value))
            if value.dtype != self.dtype:
                raise ValueError(f"an array holds {value.dtype}, not {np.dtype(self.dtype)}")
        # Writeable only because Numba would compile every kernel again for a read-only array.
        array: NDArray[Any] = np.require(value, self.dtype, ["C", "A", "W", "E"])
        if array.ndim != self.dimensions:
            raise ValueError(f"an array has {array.ndim} dimensions, not {self.dimensions}")
        return array

    @staticmethod
    def _save(array: NDArray[Any], info: core_schema.SerializationInfo[Any]) -> str:
        name = f"arrays/{len(info.context.filelist)}.npy"
        with info.context.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)
        return name


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        try:
            return np.lib.format.read_array(member, allow_pickle=False)
        except OverflowError, SyntaxError, TokenError, TypeError:
            raise ValueError("an array's header cannot be read") from None
        except MemoryError:
            # Only a header that tells the truth makes this the machine's fault.
            member.seek(np.lib.format.MAGIC_LEN)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            if not 0 <= math.prod(shape) * dtype.itemsize <= archive.getinfo(name).file_size:
                raise ValueError("an array is shorter than its header says") from None
            raise


Vector = Annotated[Floats, Stored(np.float64)]
Matrix = Annotated[Floats, Stored(np.float64, 2)]
Indices = Annotated[Integers, Stored(np.int64)]


def pack(part: Part) -> bytes:
    """The file for `part`. Equal parts give equal bytes."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        manifest = part.model_dump_json(context=archive)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
    return file.getvalue()


def unpack[AnyPart: Part](kind: type[AnyPart], packed: bytes) -> AnyPart:
    """The part that `pack` wrote, checked throughout."""
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            refuse_huge_archive(archive)
            return kind.model_validate_json(archive.read(_MANIFEST), context=archive)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, ValueError, RuntimeError) as error:
        cause = str(error)
    raise Invalid("damaged_bundle", f"the bundle is damaged, or is not a bundle ({cause})")


def unpacked_size(archive: zipfile.ZipFile) -> int:
    """Known before anything is unpacked. `zipfile` never reads past a member's declared size."""
    return sum(member.file_size for member in archive.infolist())


def refuse_huge_archive(archive: zipfile.ZipFile) -> None:
    if (size := unpacked_size(archive)) > MAX_UNPACKED_BYTES:
        raise TooLarge(
            "unpacked_too_large", f"the file unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}"
        )

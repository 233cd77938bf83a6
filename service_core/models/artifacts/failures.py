"""Why a model fails to load, which is often that another version of scikit-learn saved it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import sklearn

from ...errors import Invalid, Problem

# Before this, a tree's leaves held counts, which later versions would take for probabilities.
_OLDEST = (1, 4)


def refuse_unknown_version(writer: str | None) -> None:
    """An older model that lacks something fails aloud, but a newer one's options would just be ignored."""
    if writer is not None and _release(writer) < _OLDEST:
        raise _incompatible(writer, "reads nothing from before 1.4")
    if writer is not None and _release(writer) > _release(sklearn.__version__):
        raise _incompatible(writer, "cannot be trusted to read a later version's models")


@contextmanager
def failing_as(code: str, fault: str) -> Iterator[None]:
    """Turn any failure in the block into `Invalid`."""
    try:
        yield
    except Problem, MemoryError:
        raise
    except Exception as error:  # A file's objects can fail in any way.
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise Invalid(code, f"{fault} ({cause})") from error


def blamed(problem: Invalid, writer: str | None) -> Invalid:
    """`problem`; or, if it is a failure that the `writer`'s version would explain, one that says so."""
    is_other = writer is not None and _release(writer) != _release(sklearn.__version__)
    if is_other and problem.code in ("damaged_model", "unsupported_model"):
        return _incompatible(str(writer), f"finds that {problem.detail}")
    return problem


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:2]))


def _incompatible(writer: str, symptom: str) -> Invalid:
    return Invalid(
        "incompatible_version",
        f"the model was saved under scikit-learn {writer[:20]}, and scikit-learn {sklearn.__version__}, "
        f"which is installed here, {symptom}; fit it under this version, or run the service under that one",
    )

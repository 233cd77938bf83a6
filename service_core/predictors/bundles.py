"""A bundle as a file that travels. The zip's comment says which name and version it was served under."""

import io
import zipfile

from ..errors import Invalid, NotFound, quoted
from ..models.upstream.servers import Upstreams
from .predictor import Predictor
from .served import Served


def stamped(bundle: bytes, name: str, version: int) -> bytes:
    file = io.BytesIO(bundle)
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = f"{name} {version}".encode()
    return file.getvalue()


class LoneBundle:
    """A shelf that holds one downloaded bundle, for a process with no database."""

    def __init__(self, bundle: bytes, name: str, upstreams: Upstreams) -> None:
        """An empty `name` keeps the bundle's own."""
        predictor = Predictor.load(bundle, upstreams)
        # Without its server, a sidecar could answer nothing.
        predictor.upstream()
        with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
            own_name, _, version = archive.comment.decode(errors="replace").partition(" ")
        if not version.isdecimal():
            raise Invalid("damaged_bundle", "the bundle has no name; get it from /predictors/{name}/bundle")
        self.served = Served(name or own_name, int(version), predictor)

    def peek(self, name: str, number: int | None) -> Served:
        served = self.served
        if name != served.name or number not in (None, served.version):
            raise NotFound(
                "unknown_version" if name == served.name else "unknown_predictor",
                f"this process serves only version {served.version} of {quoted(served.name)}",
            )
        return served

    fetch = peek

    def numbers(self, name: str) -> list[int]:
        return [self.peek(name, None).version]

    def ping(self) -> None:
        """Always ready."""

from typing import Literal

from ..given import GivenModel


class UpstreamModel(GivenModel):
    kind: Literal["upstream"] = "upstream"  # type: ignore[assignment]

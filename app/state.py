"""What the whole service holds beyond a sidecar, and how routes reach it."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from service_core.jobs.queue import JobQueue
from service_core.storage.shelf import Shelf
from service_core.storage.store import Store

from .settings import Settings


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    queue: JobQueue
    shelf: Shelf


async def service_of(request: Request) -> Service:
    service: Service = request.scope["state"]["service"]
    return service


TheService = Annotated[Service, Depends(service_of)]

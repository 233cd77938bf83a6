"""A way around the router, which takes a quarter of a small prediction's time."""

from collections.abc import Iterable

from fastapi import Request
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from .bodies import DirectRoute


class Shortcut:
    def __init__(self, router: ASGIApp, routes: Iterable[tuple[str, DirectRoute]]) -> None:
        """`routes` are POST routes, each with the prefix that `router` has it under."""
        self._router = router
        self._routes = [(compile_path(prefix + route.path)[0].match, route) for prefix, route in routes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for match, route in self._routes if scope.get("method") == "POST" else ():
            if found := match(scope["path"]):
                scope["route"], scope["path_params"] = route, found.groupdict()
                response = await route.endpoint(Request(scope, receive))
                await response(scope, receive, send)
                return
        await self._router(scope, receive, send)

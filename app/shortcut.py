"""A way around FastAPI's router and middleware, which take a third of a small prediction's time."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from .bodies import DirectRoute


class Shortcut:
    def __init__(self, app: ASGIApp, routers: Mapping[str, APIRouter], handlers: Mapping[Any, Any]) -> None:
        """`routers` are by the prefix that `app` has them under, and `handlers` by the error they answer."""
        self._app, self._handlers = app, handlers
        self._routes = [
            (compile_path(prefix + route.path)[0].match, route)
            for prefix, router in routers.items()
            for route in router.routes
            if isinstance(route, DirectRoute)
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for match, route in self._routes if scope.get("method") == "POST" else ():
            if found := match(scope["path"]):
                scope["route"], scope["path_params"] = route, found.groupdict()
                request = Request(scope, receive)
                try:
                    response = await route.endpoint(request)
                except Exception as error:
                    if not (kinds := [kind for kind in type(error).__mro__ if kind in self._handlers]):
                        raise
                    response = await self._handlers[kinds[0]](request, error)
                await response(scope, receive, send)
                return
        await self._app(scope, receive, send)

"""What a browser loads: the console, the API's docs page, and their files. None of it holds any data."""

from fastapi import APIRouter, HTTPException, Request, Response

from ..assets import PREFIX, asset_response, assets
from ..policies import page_policy

console = APIRouter(include_in_schema=False)
docs = APIRouter(include_in_schema=False)


@console.get("/")
def get_console(request: Request) -> Response:
    return asset_response("index.html", request, page_policy(charts=True))


@docs.get("/docs")
def get_docs(request: Request) -> Response:
    return asset_response("docs.html", request, page_policy(charts=False))


@docs.get(PREFIX + "{name:path}")
def get_asset(name: str, request: Request) -> Response:
    if name not in assets() or name.endswith(".html"):
        raise HTTPException(404)
    return asset_response(name, request, page_policy(charts=False))

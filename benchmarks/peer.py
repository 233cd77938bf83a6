"""What users write today: FastAPI in front of MAPIE, in one process on one thread."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import joblib
import numpy as np
import pandas as pd
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from tests.service import free_port, until


class Request(BaseModel):
    rows: list[dict] | list[list]


def intervals(mapie, rows):
    points, ends = mapie.predict_interval(rows)
    results = zip(points.tolist(), ends[:, :, 0].tolist(), strict=True)
    return [{"prediction": point, "lower": low, "upper": high} for point, (low, high) in results]


def sets(mapie, rows):
    points, held = mapie.predict_set(rows)
    results = zip(points.tolist(), held[:, :, 0], strict=True)
    return [{"prediction": point, "set": np.flatnonzero(row).tolist()} for point, row in results]


def create_app():
    app, mapie = FastAPI(), joblib.load(os.environ["PEER_MODEL"])
    answer = sets if hasattr(mapie, "predict_set") else intervals

    # On the event loop, which for this work is faster than FastAPI's thread pool.
    @app.post("/predict")
    async def predict(request: Request):
        table = pd.DataFrame if isinstance(request.rows[0], dict) else np.array
        return JSONResponse({"results": answer(mapie, table(request.rows))})

    return app


@contextmanager
def peer_server(mapie, folder):
    """The address at which a conformalized MAPIE model answers."""
    joblib.dump(mapie, folder / "peer.joblib")
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", f"{__name__}:create_app", f"--port={port}"]
    environment = os.environ | {"PEER_MODEL": str(folder / "peer.joblib"), "OMP_NUM_THREADS": "1"}

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/docs")

    with subprocess.Popen([*command, "--log-level=warning"], env=environment) as server:
        try:
            until(answers)
            yield f"http://127.0.0.1:{port}/predict"
        finally:
            server.terminate()

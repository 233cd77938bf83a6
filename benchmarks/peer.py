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
from pydantic import BaseModel

from tests.service import free_port, until


class Request(BaseModel):
    rows: list[dict] | list[list]


def create_app():
    app, regressor = FastAPI(), joblib.load(os.environ["PEER_MODEL"])

    # On the event loop, which for this work is faster than FastAPI's thread pool.
    @app.post("/predict")
    async def predict(request: Request):
        table = pd.DataFrame if isinstance(request.rows[0], dict) else np.array
        points, ends = regressor.predict_interval(table(request.rows))
        results = zip(points.tolist(), ends[:, :, 0].tolist(), strict=True)
        return {
            "results": [{"prediction": point, "lower": low, "upper": high} for point, (low, high) in results]
        }

    return app


@contextmanager
def peer_server(regressor, folder):
    """The address at which a conformalized MAPIE `regressor` answers."""
    joblib.dump(regressor, folder / "peer.joblib")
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

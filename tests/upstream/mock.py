"""A model server on 127.0.0.1 that speaks three protocols, and can be made to fail."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

PATHS = {"kserve_v2": "/v2/models/m", "kserve_v1": "/v1/models/m", "mlflow": ""}


@dataclass
class Call:
    path: str
    headers: dict
    port: int
    body: dict
    rows: int = 0


@dataclass
class Mock:
    """`model` takes columns by name, or by position if they came without names, and gives a row for each."""

    model: object = None
    metadata: dict | None = None
    fault: object = None
    """Takes the handler, and returns true if it has dealt with the request."""
    calls: list = field(default_factory=list)

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def spec(self, name, protocol):
        return f"{name}={protocol}:{self.url}{PATHS[protocol]}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A client that has given up is no error here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        metadata = self.server.mock.metadata
        self.reply(metadata or {"error": "no metadata"}, 200 if metadata else 404)

    def do_POST(self):
        mock, body = self.server.mock, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        mock.calls.append(call := Call(self.path, dict(self.headers), self.client_address[1], body))
        if mock.fault and mock.fault(self):
            return
        read, write = _ROUTES[self.path.partition("?")[0]]
        try:
            columns = read(body)
            call.rows = len(next(iter(columns.values())))
            self.reply(write(mock.model(columns)))
        except (KeyError, TypeError, ValueError) as error:
            self.reply({"error": f"{error!r} in {body}"}, 400)

    def reply(self, content, status=200, **headers):
        text = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(text)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)
        return True

    def log_message(self, *_):
        """Quiet."""


def _from_rows(rows, names=None):
    if isinstance(rows[0], dict):
        return {name: [row[name] for row in rows] for name in rows[0]}
    return dict(zip(names or range(len(rows[0])), zip(*rows, strict=True), strict=True))


def _from_tensors(body):
    first = body["inputs"][0]
    if len(body["inputs"]) == 1:
        return _from_rows(np.array(first["data"], object).reshape(first["shape"]).tolist())
    return {tensor["name"]: tensor["data"] for tensor in body["inputs"]}


def _from_frame(body):
    split = body.get("dataframe_split")
    return _from_rows(split["data"], split["columns"]) if split else _from_rows(body["inputs"])


def _as_tensors(answers):
    named = answers if isinstance(answers, dict) else {"output-0": answers}
    kinds = {"f": "FP64", "i": "INT64", "O": "INT64", "U": "BYTES"}
    return {
        "model_name": "m",
        "outputs": [
            {
                "name": name,
                "shape": each.shape,
                "datatype": kinds[each.dtype.kind],
                "data": each.ravel().tolist(),
            }
            for name, each in named.items()
        ],
    }


def _as_predictions(answers):
    if not isinstance(answers, dict):
        return {"predictions": answers.tolist()}
    rows = zip(*(each.tolist() for each in answers.values()), strict=True)
    return {"predictions": [dict(zip(answers, row, strict=True)) for row in rows]}


_ROUTES = {
    "/v2/models/m/infer": (_from_tensors, _as_tensors),
    "/v1/models/m:predict": (lambda body: _from_rows(body["instances"]), _as_predictions),
    "/invocations": (_from_frame, _as_predictions),
}

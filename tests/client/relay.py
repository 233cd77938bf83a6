"""A relay in front of a test's own service, which loses or replaces chosen answers."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

DROP = "drop"


@contextmanager
def relay(service, start, *faults):
    """Its URL, and a list of the requests that begin with `start`, each of which meets the next fault.

    `DROP` lets the service act and then cuts the connection. (status, headers, body) answers in its place.
    """
    seen, waiting = [], list(faults)

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body, fault = self.rfile.read(int(self.headers.get("content-length", 0))), None
            if self.requestline.replace("/api/v1", "").startswith(start):
                seen.append(self.path)
                fault = waiting.pop(0) if waiting else None
            if fault in (None, DROP):
                answer = onward.request(self.command, self.path, content=body, headers=self.headers.items())
                if fault:
                    return self.connection.shutdown(socket.SHUT_RDWR)
                fault = answer.status_code, answer.headers, answer.content
            self.send_response_only(fault[0])
            for name, value in {**fault[1], "connection": "close"}.items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(fault[2])

        do_GET = do_POST = do_DELETE = relay

    with (
        httpx.Client(base_url=service.url, trust_env=False, timeout=60) as onward,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener,
    ):
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}", seen
        finally:
            listener.shutdown()

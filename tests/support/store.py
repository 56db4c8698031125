"""A mock of a store that profiles are pushed to, on loopback."""

import contextlib
import http.server
import threading
import time


class _Store(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.asked.append((time.monotonic(), self.path, self.headers))
        status, headers, *words = server.answers.pop(0) if server.answers else server.otherwise
        if status == 200:
            server.taken.append(body)
        if status is None:
            return
        answer = b"".join(words)
        self.send_response(status)
        for name, value in {"Content-Length": len(answer), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(tls=None):
    """It gives its `answers` first: each a status (None hangs up), headers and perhaps a body."""
    with http.server.HTTPServer(("127.0.0.1", 0), _Store) as server:
        server.asked, server.answers, server.taken, server.otherwise = [], [], [], (200, {})
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/in?a=b"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()

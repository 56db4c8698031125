"""A web service and its client, which take the given share of a core. Each request has a thread of
its own, and compiles a new template."""

import http.client
import http.server
import itertools
import json
import sys
import threading
import time
from typing import Any

TEMPLATE = """
def render_{number}(rows):
    return "".join(f"<li>{{row['id']}}: {{row['name'].title()}}</li>" for row in rows * 20)
"""
ROWS = json.dumps([{"id": i, "name": f"item number {i}"} for i in range(1000)])


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        number = self.path[1:]
        scope: dict[str, Any] = {}
        exec(compile(TEMPLATE.format(number=number), f"template{number}.html", "exec"), scope)
        page = scope[f"render_{number}"](json.loads(ROWS))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


share, start = float(sys.argv[1]), time.monotonic()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for number in itertools.count():
    client = http.client.HTTPConnection("127.0.0.1", server.server_port)
    client.request("GET", f"/{number}")
    client.getresponse().read()
    client.close()
    time.sleep(max(0, time.process_time() / share - (time.monotonic() - start)))

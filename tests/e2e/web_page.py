"""`xrun ui`, asked directly or seen in Chromium."""

import contextlib
import http.client
import json
import re
import socket
import socketserver
import threading
from urllib.parse import urlencode

import pytest
from harness import REPOSITORY, output_of, require, wait_until


class Ui:
    def __init__(self, xrun, *args, env=None):
        self.process = xrun.start("ui", *args, env=env)
        pattern = r"http://127\.0\.0\.1:(\d+)/\?token=(\w+)(.*)\n"
        wait_until(
            lambda: self.process.poll() is not None or "Ctrl-C" in self.process.output(), "the URL"
        )
        url = re.search(pattern, self.process.output())
        assert url, self.process.output()
        self.port, self.token, self.place = int(url[1]), url[2], url[3]

    def ask(self, target, method="GET", headers=None, **fields):
        """The response, with its `body` read. A field that is None is left out."""
        given = {k: v for k, v in ({"token": self.token} | fields).items() if v is not None}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, f"{target}?{urlencode(given, doseq=True)}", None, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def api(self, what, **fields):
        response = self.ask(f"/api/{what}", **fields)
        assert response.status == 200, response.body
        return json.loads(response.body, parse_constant=pytest.fail)


class Forwarder(socketserver.BaseRequestHandler):
    """Does for a connection what `ssh -L` does."""

    def handle(self):
        def copy(source, target):
            with contextlib.suppress(OSError):
                while data := source.recv(65536):
                    target.sendall(data)
                target.shutdown(socket.SHUT_WR)

        with socket.create_connection(("127.0.0.1", self.server.far_port)) as far:
            threading.Thread(target=copy, args=(self.request, far), daemon=True).start()
            copy(far, self.request)


def text_of_page(ui, place, awaited):
    """What the page says, through a forwarded port, once it has said `awaited`."""
    require("chromium")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forwarder) as server:
        server.far_port, server.daemon_threads = ui.port, True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}/?token={ui.token}#{place}"
        try:
            return output_of(REPOSITORY / "tools/web.sh", "node", "test/visit.ts", url, awaited)
        finally:
            server.shutdown()

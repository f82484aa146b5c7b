"""A static web host on this machine, and the reader's runtime alone in a worker."""

import functools
import http.server
import json
import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from browsers import new_page

WORKER = """
import { start } from "./reader/runtime/runtime.js";
const started = start();
onmessage = async ({ data: { step, argument } }) => {
  try {
    const { python, addImageFiles } = await started;
    const unpack = async (name) => python.unpackArchive(await (await fetch(name)).arrayBuffer(), "zip");
    postMessage({ value: await { run: python.runPython, addImageFiles, unpack }[step](argument) });
  } catch (error) {
    postMessage({ error: String(error) });
  }
};
"""
ASK = """(message) => new Promise((resolve) => {
  window.worker ??= new Worker("worker.mjs", { type: "module" });
  worker.onmessage = (event) => resolve(event.data);
  worker.onerror = (event) => resolve({ error: event.message ?? "the worker can't be loaded" });
  worker.postMessage(message);
})"""


class Worker:
    def __init__(self, page):
        self.page = page

    def ask(self, step, argument=None):
        answer = self.page.evaluate(ASK, {"step": step, "argument": argument})
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def value_of(self, expression):
        return json.loads(self.ask("run", f"import json; json.dumps({expression})"))


class Request(NamedTuple):
    line: str
    headers: str
    bytes_sent: int


class Host(http.server.ThreadingHTTPServer):
    """A static server, which notes every request. It knows no type but those of a page's own files."""

    def __init__(self, folder, *, ranges=True, cors=False, lists=False, bits_per_second=None, delay=0.0):
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=folder))
        self.ranges = ranges
        self.cors = cors
        self.lists = lists
        self.bits_per_second = bits_per_second
        self.delay = delay
        self.line = threading.Lock()  # which all connections share
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A page may call a request off."""


class _Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    TYPES = (("html", "text/html"), ("js", "text/javascript"), ("mjs", "text/javascript"), ("css", "text/css"))

    def log_message(self, *_):
        pass

    def do_GET(self):
        path = Path(self.translate_path(self.path))
        time.sleep(self.server.delay)
        if path.is_dir() and self.server.lists:
            return self._answer(200, "".join(f'<a href="{each.name}">' for each in path.iterdir()).encode())
        if not path.is_file():
            return self._answer(404)
        data = path.read_bytes()
        headers = {"Content-Type": dict(self.TYPES).get(path.suffix[1:], "application/octet-stream")}
        headers["ETag"] = f'"{len(data)}-{path.stat().st_mtime_ns}"'
        if self.headers["If-None-Match"] == headers["ETag"]:
            return self._answer(304, headers=headers)
        asked = self.server.ranges and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if not asked:
            return self._answer(200, data, headers)
        start = int(asked[1])
        part = data[start : int(asked[2]) + 1]
        headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        return self._answer(206, part, headers) if part else self._answer(416)

    do_HEAD = do_GET

    def _answer(self, status, body=b"", headers=None):
        sent = body if self.command == "GET" else b""
        self.server.requests.append(Request(self.requestline, str(self.headers), len(sent)))
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        if self.server.cors:
            self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        for start in range(0, len(sent), 65536):
            piece = sent[start : start + 65536]
            if self.server.bits_per_second:
                with self.server.line:
                    time.sleep(8 * len(piece) / self.server.bits_per_second)
            self.wfile.write(piece)


@contextmanager
def worker_in(launched, site):
    """`site` is a folder that holds the folder `reader`."""
    (site / "worker.mjs").write_text(WORKER)
    (site / "index.html").write_text("<!doctype html><link rel=icon href=data:,>")
    with Host(site) as host, new_page(launched) as page:
        page.goto(f"{host.url}/index.html")
        yield Worker(page)

"""The browser's runtime, in a worker of Chromium, from a plain static server on this machine."""

import functools
import http.server
import json
import threading
from contextlib import contextmanager

from browsers import new_page

WORKER = """
import { start } from "./runtime/runtime.mjs";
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
        self.requests = []
        page.context.on("request", lambda request: self.requests.append(request.url))

    def ask(self, step, argument=None):
        answer = self.page.evaluate(ASK, {"step": step, "argument": argument})
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def value_of(self, expression):
        return json.loads(self.ask("run", f"import json; json.dumps({expression})"))


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def worker_in(launched, site):
    """`site` is a folder that holds the folder `runtime`."""
    (site / "worker.mjs").write_text(WORKER)
    (site / "index.html").write_text("<!doctype html><link rel=icon href=data:,>")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Quiet, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with new_page(launched) as page:
                page.goto(f"http://127.0.0.1:{server.server_port}/")
                yield Worker(page)
        finally:
            server.shutdown()

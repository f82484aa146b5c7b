// Calls on the worker, from a page. Failures are Errors with a `hint`.

export class Client {
  #worker;
  #waiting = new Map();
  #calls = 0;
  #failure;

  // `site` is the URL of the reader's folder. `onProgress` gets the share of the runtime that has arrived.
  constructor(site, onProgress = () => {}) {
    this.#worker = new Worker(new URL("runtime/worker.js", site), { type: "module" });
    this.#worker.onmessage = ({ data }) => (data.call ? this.#settle(data) : onProgress(data.share));
    this.#worker.onerror = () => {
      this.#failure = { error: "this browser can't run the reader", hint: "load the page again, or update the browser" };
      for (const call of [...this.#waiting.keys()]) this.#settle({ call, ...this.#failure });
    };
  }

  // `name` is one of the worker's calls.
  call(name, fields, { signal, onStep } = {}) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const call = ++this.#calls;
      const abort = () => {
        this.#waiting.delete(call);
        this.#worker.postMessage({ call, name: "abort" });
        reject(signal.reason);
      };
      signal?.addEventListener("abort", abort);
      this.#waiting.set(call, { resolve, reject, onStep, forget: () => signal?.removeEventListener("abort", abort) });
      if (this.#failure) this.#settle({ call, ...this.#failure });
      else this.#worker.postMessage({ call, name, fields });
    });
  }

  #settle({ call, value, error, hint, step }) {
    const waiting = this.#waiting.get(call);
    if (!waiting) return;
    if (step) return waiting.onStep?.(...step);
    this.#waiting.delete(call);
    waiting.forget();
    if (error) waiting.reject(Object.assign(new Error(error), { hint }));
    else waiting.resolve(value);
  }
}

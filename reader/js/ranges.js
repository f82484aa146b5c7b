// The parts of files on a web host that have been fetched. Python can't wait for the network, so it asks here; if
// something is lacking, its call is given up, that is fetched, and the call is made again.

const BLOCK = 32 << 10;
const KEPT_BYTES = 32 << 20; // between calls

export class Ranges {
  #files = new Map(); // by URL, the last used last: {status, size, blocks}
  #headers;

  constructor(token) {
    this.#headers = token ? { Authorization: `Bearer ${token}` } : {};
  }

  // HTTP's status, with 200 for any success; undefined if the file's start has yet to be fetched.
  status(url) {
    return this.#files.get(url)?.status;
  }

  size(url) {
    return this.#files.get(url).size;
  }

  // The bytes from `start` up to `stop`, which are within the file; undefined if some have yet to be fetched.
  read(url, start, stop) {
    const file = this.#files.get(url);
    this.#files.delete(url);
    this.#files.set(url, file);
    if (lacking(file, start, stop).length) return undefined;
    const bytes = new Uint8Array(stop - start);
    for (const number of blocksOf(start, stop)) {
      const at = number * BLOCK;
      bytes.set(file.blocks.get(number).subarray(Math.max(start - at, 0), stop - at), Math.max(at - start, 0));
    }
    return bytes;
  }

  // With a `stop` of 0 the URL is a listing, and no range is asked for.
  async fetch(url, start, stop, signal) {
    const numbers = lacking(this.#files.get(url), start, stop);
    if (stop && !numbers.length) return;
    const range = stop ? { Range: `bytes=${numbers[0] * BLOCK}-${(numbers.at(-1) + 1) * BLOCK - 1}` } : {};
    const response = await this.#request(url, "GET", range, signal);
    if (response.status === 416 && numbers[0] > 0) return this.#files.delete(url); // It has been shrunk meanwhile.
    if (!response.ok) return this.#files.set(url, { status: response.status, size: 0, blocks: new Map() });
    const body = new Uint8Array(await response.arrayBuffer());
    const isPart = response.status === 206; // A host may ignore the range.
    const first = isPart ? numbers[0] : 0;
    const size = isPart ? await this.#sizeOf(url, response, signal) : body.length;
    if (isPart && body.length !== Math.min((numbers.at(-1) + 1) * BLOCK, size) - first * BLOCK) {
      this.#files.delete(url);
      throw new Error("the host sent other bytes than were asked for");
    }
    // A provider may shrink a file at any time. Its layers then lie elsewhere, and its size is another.
    if (this.status(url) !== 200 || this.size(url) !== size) this.#files.set(url, { status: 200, size, blocks: new Map() });
    for (const number of blocksOf(0, body.length)) {
      this.#files.get(url).blocks.set(first + number, body.slice(number * BLOCK, (number + 1) * BLOCK));
    }
  }

  // Only while no call is under way, which could otherwise fetch the same parts for ever.
  tidy() {
    let room = KEPT_BYTES;
    for (const [url, file] of [...this.#files].reverse()) {
      room -= file.blocks.size * BLOCK;
      if (room < 0 || file.status !== 200) this.#files.delete(url);
    }
  }

  // A host shows another site's page no Content-Range, unless it is set up to.
  async #sizeOf(url, response, signal) {
    const stated = response.headers.get("content-range")?.split("/")[1];
    return Number(stated ?? (await this.#request(url, "HEAD", {}, signal)).headers.get("content-length"));
  }

  #request(url, method, headers, signal) {
    // The browser's cache could join parts of a file from before and after it was shrunk.
    const options = { method, signal, cache: "no-store", credentials: "omit", referrerPolicy: "no-referrer" };
    return fetch(url, { ...options, headers: { ...this.#headers, ...headers } });
  }
}

function blocksOf(start, stop) {
  const first = Math.floor(start / BLOCK);
  return Array.from({ length: Math.ceil(stop / BLOCK) - first }, (_, number) => first + number);
}

const lacking = (file, start, stop) => blocksOf(start, stop).filter((number) => !file?.blocks.has(number));

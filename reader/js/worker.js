// The worker that runs the package. client.js calls it, and each call goes to blindpress_reader/session.py.
import { Ranges } from "./ranges.js";
import { start } from "./runtime.js";

const PIECE_BYTES = 4 << 20; // of a long file, at a time
const UNREACHABLE = "check your connection; if the pictures are on another host than this page, that host must allow it";

const failure = (error, hint) => Object.assign(new Error(error), { hint });
const unreachable = (error) => Promise.reject(failure(`the host can't be reached (${error.message})`, UNREACHABLE));
const started = start((share) => postMessage({ share }))
  .then(({ python, addImageFiles }) => ({ addImageFiles, session: python.pyimport("blindpress_reader.session") }))
  .catch((error) => Promise.reject(failure(`the reader can't start: ${error.message}`, "load the page again")));
started.catch(() => {}); // Each call reports it.

const hosts = new Map(); // Ranges, by token
const running = new Map(); // AbortControllers, by call

// Calls one of the session's functions until it lacks nothing. Arguments and answers cross as JSON, but for bytes.
async function python({ token = "", signal }, name, fields, bytes = undefined) {
  const { session, addImageFiles } = await started;
  if (!hosts.has(token)) hosts.set(token, new Ranges(token));
  const ranges = hosts.get(token);
  let hasImageFiles = false;
  for (;;) {
    signal.throwIfAborted();
    const parts = [];
    const give = (part) => void parts.push(part);
    const answer = JSON.parse(session.call(name, JSON.stringify(fields), ranges, give, bytes));
    if (answer.unfetched) {
      await Promise.all(answer.unfetched.map((range) => ranges.fetch(...range, signal))).catch(unreachable);
    } else if (answer.lacksCode && !hasImageFiles) {
      await addImageFiles().catch(unreachable);
      hasImageFiles = true;
    } else if (answer.error) {
      throw failure(answer.error, answer.hint);
    } else {
      return { value: answer.value, parts };
    }
  }
}

async function blobFrom(...call) {
  const { value, parts } = await python(...call);
  return { value, blob: new Blob(parts, { type: value?.type ?? "" }) };
}

let opened = {}; // the fields that the archive was opened with

async function fileOf(context, fields) {
  const { value, blob } = await blobFrom(context, "file", fields);
  const pieces = [blob];
  for (let at = blob.size; at < value.bytes; at += pieces.at(-1).size) {
    pieces.push((await blobFrom(context, "piece", { id: fields.id, start: at, length: PIECE_BYTES })).blob);
    if (running.size === 1) hosts.get(context.token ?? "").tidy();
  }
  return { name: value.name, path: value.path, blob: new Blob(pieces, { type: value.type }) };
}

const CALLS = {
  async open(context, fields) {
    opened = fields;
    await python({ ...context, token: fields.token }, "open", fields);
  },

  async ask(context, fields) {
    const { value, parts } = await python(context, "ask", fields);
    return parts[0]?.buffer ?? value; // A picture is handed over, since the worker's collector seldom runs.
  },

  file: fileOf,

  // A ZIP file of all that a listing has.
  async all(context, fields) {
    const { value: ids } = await python(context, "begin_zip", fields);
    const pieces = [];
    const leftOut = [];
    const add = async (...call) => pieces.push((await blobFrom(context, ...call)).blob);
    for (const [done, id] of ids.entries()) {
      context.step(done, ids.length);
      const file = await fileOf(context, { id, form: "file" }).catch((error) => {
        if (context.signal.aborted || error.hint === UNREACHABLE) throw error;
        leftOut.push({ id, error: error.message });
      });
      if (!file) continue;
      await add("begin_entry", { id, path: file.path, size: file.blob.size });
      for (let at = 0; at < file.blob.size; at += PIECE_BYTES) {
        await add("add_to_entry", {}, new Uint8Array(await file.blob.slice(at, at + PIECE_BYTES).arrayBuffer()));
      }
      if (running.size === 1) hosts.get(context.token ?? "").tidy();
    }
    await add("end_zip", { left_out: leftOut });
    return { blob: new Blob(pieces, { type: "application/zip" }), leftOut: leftOut.length };
  },

  async picture(context, fields) {
    return (await blobFrom({ ...context, token: fields.token }, "picture", fields)).blob;
  },
};

onmessage = async ({ data: { call, name, fields } }) => {
  if (name === "abort") return running.get(call)?.abort();
  const controller = new AbortController();
  running.set(call, controller);
  const context = { token: opened.token, signal: controller.signal, step: (...step) => postMessage({ call, step }) };
  try {
    const value = await CALLS[name](context, fields);
    postMessage({ call, value }, value instanceof ArrayBuffer ? [value] : []);
  } catch (error) {
    postMessage({ call, error: error.message, hint: error.hint });
  } finally {
    running.delete(call);
    if (!running.size) hosts.forEach((ranges) => ranges.tidy());
  }
};

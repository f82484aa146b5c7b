// Starts Python with the package in it. Every file comes from the folder that this module is in.
// They are compressed already, and have no type that a host must know, so any static host will do.
import { loadPyodide } from "pyodide";
import { primitives } from "./primitives.js";

const FOLDER = new URL(".", import.meta.url).href;
const AT_START = ["engine", "glue", "stdlib", "package"];
const UNPACK = `
import io, lzma, sys, zipfile

def unpack(archive):
    zipfile.ZipFile(io.BytesIO(lzma.decompress(archive.to_bytes()))).extractall("/site")
    sys.path_importer_cache.clear()

sys.path.append("/site")
unpack`;

// Gives `python`, which is Pyodide's API, and `addImageFiles()`, which fetches what reads and writes image files.
export async function start(onProgress = () => {}) {
  const total = AT_START.reduce((sum, name) => sum + BUILD.bytes[name], 0); // The build defines BUILD.
  let arrived = 0;
  const counted = (name) => download(name, (bytes) => onProgress((arrived += bytes) / total));
  const [engine, glue, stdlib] = await Promise.all(AT_START.slice(0, 3).map(counted));
  // The package comes while Python starts.
  const [python, archive] = await Promise.all([startPython(engine, glue, stdlib), counted("package")]);
  python.registerJsModule("blindpress_primitives", primitives);
  const unpacker = python.runPython(UNPACK, { globals: python.toPy({}) });
  const unpack = async (blob) => unpacker(new Uint8Array(await blob.arrayBuffer()));
  await unpack(archive);

  let added;
  function addImageFiles() {
    added ??= download("image-files").then(unpack);
    added.catch(() => (added = undefined)); // so that it can be tried again
    return added;
  }

  return { python, addImageFiles };
}

async function startPython(engine, glue, stdlib) {
  const script = URL.createObjectURL(await inflated(glue, "text/javascript").blob());
  const { default: createPyodideModule } = await import(script);
  URL.revokeObjectURL(script);
  // Pyodide takes these two only by fetching them.
  const answers = {
    "pyodide.asm.wasm": () => inflated(engine, "application/wasm"),
    "python_stdlib.zip": () => new Response(stdlib),
  };
  const usual = globalThis.fetch;
  globalThis.fetch = async (url, options) => answers[String(url).slice(FOLDER.length)]?.() ?? usual(url, options);
  try {
    // With no packages listed, it never fetches one from its makers' host.
    const lockFileContents = { info: BUILD.pyodide, packages: {} };
    return await loadPyodide({ indexURL: FOLDER, packageBaseUrl: FOLDER, lockFileContents, createPyodideModule });
  } finally {
    globalThis.fetch = usual;
  }
}

function inflated(blob, type) {
  return new Response(blob.stream().pipeThrough(new DecompressionStream("gzip")), { headers: { "content-type": type } });
}

async function download(name, onBytes = () => {}) {
  const response = await fetch(`${FOLDER}${name}.bin?${BUILD.version}`);
  if (!response.ok) throw new Error(`the host answers ${response.status} for ${name}.bin`);
  const counter = new TransformStream({
    transform(chunk, controller) {
      onBytes(chunk.length);
      controller.enqueue(chunk);
    },
  });
  const blob = await new Response(response.body.pipeThrough(counter)).blob();
  if (blob.size !== BUILD.bytes[name]) throw new Error(`${name}.bin is cut short, or is another version's`);
  return blob;
}

// Starts Python with the package in it. Every file comes from the folder that this module is in.
import { loadPyodide } from "./pyodide.mjs";
import { primitives } from "./primitives.js";

const FOLDER = new URL(".", import.meta.url).href;
const UNPACK = `
import io, lzma, sys, zipfile

def unpack(archive):
    zipfile.ZipFile(io.BytesIO(lzma.decompress(archive.to_bytes()))).extractall("/site")
    sys.path_importer_cache.clear()

unpack`;

// Gives `python`, which is Pyodide's API, and `addImageFiles()`, which fetches what reads and writes image files.
export async function start() {
  const [python, archive] = await Promise.all([loadPyodide({ indexURL: FOLDER }), download("package.zip.xz")]);
  const unpack = python.runPython(UNPACK, { globals: python.toPy({}) });
  python.registerJsModule("blindpress_primitives", primitives);
  unpack(archive);
  python.pyimport("sys").path.append("/site");

  let added;
  async function addImageFiles() {
    added ??= download("image-files.zip.xz").then(unpack);
    try {
      await added;
    } catch (error) {
      added = undefined; // so that it can be tried again
      throw error;
    }
  }

  return { python, addImageFiles };
}

async function download(name) {
  const response = await fetch(FOLDER + name);
  if (!response.ok) throw new Error(`can't fetch ${FOLDER}${name}: ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

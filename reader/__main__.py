"""python -m reader [FOLDER]: builds the page that opens a link, and the runtime in it. See README.md.

It needs Node.js and npm. Whatever it downloads is pinned by its hash, in package-lock.json, wheels.txt and linker.txt.
"""

import gzip
import hashlib
import io
import json
import lzma
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from blindpress.compiled import building, library, targets
from reader import contents

HERE = Path(__file__).parent
PYODIDE = HERE / "node_modules/pyodide"


def build(folder: Path, work: Path) -> None:
    run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    pyodide = json.loads((PYODIDE / "pyodide-lock.json").read_text())["info"]
    site = work / "site"
    install("wheels.txt", site, *options_for(pyodide))
    licences = contents.licences(HERE / "node_modules", site)
    downloads = downloads_from(site)
    out = work / "out"
    write_page(out)
    (out / "runtime").mkdir()
    (out / "runtime/licences.txt").write_text(licences, encoding="utf-8")
    for name, data in downloads.items():
        (out / f"runtime/{name}.bin").write_bytes(data)
    facts = {
        "pyodide": pyodide,
        "bytes": {name: len(data) for name, data in downloads.items()},
        "version": hashlib.sha256(b"".join(downloads.values())).hexdigest()[:12],
    }
    bundle("runtime.js", out / "runtime", f"--define:BUILD={json.dumps(facts)}", "--external:node:*", "--external:ws")
    bundle("worker.js", out / "runtime", "--external:./runtime.js")
    shutil.copytree(out, folder, dirs_exist_ok=True)


def downloads_from(site: Path) -> dict[str, bytes]:
    """`site` has the wheels, and gains all other Python."""
    shutil.unpack_archive(PYODIDE / "python_stdlib.zip", site)
    leaving_out = shutil.ignore_patterns(*contents.NEVER_COPIED)
    shutil.copytree(HERE / "python", site, ignore=leaving_out, dirs_exist_ok=True)
    shutil.copytree(library.PACKAGE, site / "blindpress", ignore=leaving_out)
    sources = compile_kernels(site / "blindpress", site.parent / "linker")
    for path in contents.matching(site, contents.UNUSED):
        path.unlink()
    run("node", "js/bytecode.js", site.parent, *sources)
    first = contents.matching(site, (site.parent / "first.txt").read_text())
    last = contents.matching(site, contents.FOR_IMAGE_FILES) - first
    rest = contents.matching(site, "*") - first - last
    return {
        "engine": gzip.compress((PYODIDE / "pyodide.asm.wasm").read_bytes(), mtime=0),
        "glue": gzip.compress((PYODIDE / "pyodide.asm.mjs").read_bytes(), mtime=0),
        "stdlib": zipped(site, first, zipfile.ZIP_DEFLATED),
        # Compressed as a whole, these are a third smaller.
        "package": lzma.compress(zipped(site, rest, zipfile.ZIP_STORED)),
        "image-files": lzma.compress(zipped(site, last, zipfile.ZIP_STORED)),
    }


def write_page(out: Path) -> None:
    """The viewer's, with another way to its handlers."""
    shutil.copytree(library.PACKAGE / "viewer/static", out)
    bundle("transport.js", out / "js")
    bundle("blindpress.js", out)
    shutil.copy(HERE / "page/reader.css", out / "css")
    shutil.copy(HERE / "page/example.html", out)
    page = (out / "index.html").read_text(encoding="utf-8")
    start, found, rest = page.partition("  <title>")
    assert found, "the viewer's page has no title"
    (out / "index.html").write_text(start + (HERE / "page/head.html").read_text() + found + rest, encoding="utf-8")


def bundle(name: str, folder: Path, *options: str) -> None:
    usual = ["--bundle", "--minify", "--format=esm", "--log-level=warning", f"--outfile={folder / name}"]
    run("npx", "--no", "--", "esbuild", f"js/{name}", *usual, *options)


def run(program: str, *arguments: object) -> None:
    found = shutil.which(program) or sys.exit(f"error: {program} is not installed\nhint: install Node.js 20 or later")
    subprocess.run([found, *map(str, arguments)], cwd=HERE, check=True)


def options_for(pyodide: dict[str, str]) -> list[str]:
    """Of pip, which would still compare each wheel's needs with the Python that it runs on."""
    platform = f"pyemscripten_{pyodide['abi_version']}_{pyodide['arch']}"
    return [f"--python-version={pyodide['python']}", f"--platform={platform}", "--ignore-requires-python"]


def install(requirements: str, target: Path, *options: str) -> None:
    exactly = ["--require-hashes", "--no-deps", "--only-binary=:all:", "--no-compile", "--quiet"]
    run(sys.executable, "-m", "pip", "install", *exactly, *options, "--target", target, "-r", requirements)


def compile_kernels(package: Path, linker: Path) -> list[str]:
    """Gives the source files that the library is checked against when it is loaded."""
    install("linker.txt", linker)
    sys.path.append(str(linker))
    built = package / library.FOLDER.relative_to(library.PACKAGE)
    built.mkdir()
    building.build(targets.TARGETS["wasm"], built)
    index, _ = library.paths(built, targets.TARGETS["wasm"])
    return [f"blindpress/{source}" for source in json.loads(index.read_text())["sources"]]


def zipped(root: Path, files: set[Path], compression: int) -> bytes:
    """With no times, so that the same files give the same archive."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for file in sorted(files):
            entry = zipfile.ZipInfo(file.relative_to(root).as_posix())
            archive.writestr(entry, file.read_bytes(), compression, compresslevel=9)
    return out.getvalue()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        build(Path(sys.argv[1]) if sys.argv[1:] else library.PACKAGE / "viewer/reader", Path(work))

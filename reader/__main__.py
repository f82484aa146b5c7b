"""python -m reader [FOLDER]: builds the runtime that runs this package in a browser. See README.md.

It needs Node.js and npm. Whatever it downloads is pinned by its hash, in package-lock.json, wheels.txt and linker.txt.
"""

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
LOCK = "pyodide-lock.json"


def build(folder: Path, work: Path) -> None:
    run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
    pyodide = json.loads((PYODIDE / LOCK).read_text())["info"]
    site = work / "site"
    install("wheels.txt", site, *options_for(pyodide))
    licences = contents.licences(HERE / "node_modules", site)
    shutil.unpack_archive(PYODIDE / "python_stdlib.zip", site)
    shutil.copytree(HERE / "stand-ins", site, dirs_exist_ok=True)
    shutil.copytree(library.PACKAGE, site / "blindpress", ignore=shutil.ignore_patterns(*contents.NEVER_COPIED))
    sources = compile_kernels(site / "blindpress", work / "linker")
    for path in contents.matching(site, contents.UNUSED):
        path.unlink()
    run("node", "js/bytecode.js", work, *sources)

    out = work / "out"
    out.mkdir()
    first = contents.matching(site, (work / "first.txt").read_text())
    last = contents.matching(site, contents.FOR_IMAGE_FILES) - first
    rest = contents.matching(site, "*") - first - last
    (out / "python_stdlib.zip").write_bytes(zipped(site, first, zipfile.ZIP_DEFLATED))
    # Compressed as a whole, these are a third smaller.
    (out / "package.zip.xz").write_bytes(lzma.compress(zipped(site, rest, zipfile.ZIP_STORED)))
    (out / "image-files.zip.xz").write_bytes(lzma.compress(zipped(site, last, zipfile.ZIP_STORED)))
    for name in ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm"):
        shutil.copyfile(PYODIDE / name, out / name)
    # It lists no packages, so Pyodide never fetches one from its makers' host.
    (out / LOCK).write_text(json.dumps({"info": pyodide, "packages": {}}))
    bundling = ["--bundle", "--minify", "--format=esm", "--external:./pyodide.mjs", "--log-level=warning"]
    run("npx", "--no", "--", "esbuild", "js/runtime.js", *bundling, f"--outfile={out / 'runtime.mjs'}")
    (out / "licences.txt").write_text(licences, encoding="utf-8")
    shutil.copytree(out, folder, dirs_exist_ok=True)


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
        build(Path(sys.argv[1]) if sys.argv[1:] else library.PACKAGE / "viewer/runtime", Path(work))

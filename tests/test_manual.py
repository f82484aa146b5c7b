"""The manual's links lead somewhere, and its guides and examples work as they stand."""

import re
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from image_files import dataset_of, dicom, noise, png
from pictures import photograph

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "benchmarks/results.md", ROOT / "tests/README.md"]
PAGES += sorted(ROOT.glob("docs/**/*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert not broken


def follow(command, name):
    """Runs the commands of a guide."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.DOTALL)
    for line in "".join(blocks).splitlines():
        result = command(line.removeprefix("blindpress ").partition("#")[0])
        assert result.status == 0, (line, result.err)


def test_a_clinic_gets_its_scans_back_within_the_bound(command):
    pixels = photograph(64, 80)[..., 1].astype(np.uint16) * 8 + (noise(64, 80) & 7)
    stream = bytes(imagecodecs.jpegls_encode(pixels))
    Path("scans").mkdir()
    Path("scans/plain.dcm").write_bytes(dicom(pixels))
    Path("scans/packed.dcm").write_bytes(dicom(pixels, syntax=pydicom.uid.JPEGLSLossless, streams=[stream]))
    follow(command, "clinic.md")
    errors = [
        np.abs(dataset_of(path.read_bytes()).pixel_array - pixels.astype(int)).max() for path in Path("back").iterdir()
    ]
    assert len(errors) == 2 and all(0 < error <= 4 for error in errors)


@pytest.mark.slow
def test_a_researcher_gets_a_curve_for_her_own_model(command):
    for folder, pixels in (("training", photograph(128, 160)), ("testing", photograph(96, 128))):
        Path(folder).mkdir()
        Path(folder, "a.png").write_bytes(png(pixels))
    follow(command, "research.md")
    assert ",ksvd.model," in Path("results/curve.csv").read_text("utf-8")


def test_the_photo_service_does_what_it_says_in_sixty_lines():
    example = ROOT / "examples/photo_service.py"
    said = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout.splitlines()
    assert said[:4] == [
        "Bob asks for Ann's own file: 403",
        "Bob's preview: (48, 64)",
        "Ann uploads: [201, 201, 201, 201]",
        "Bob uploads: [201, 507, 507, 507]",
    ]
    assert float(said[4].split()[-2]) >= 35 and len(example.read_text("utf-8").splitlines()) <= 60

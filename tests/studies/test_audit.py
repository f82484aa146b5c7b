import base64
import io
import json
import stat
from pathlib import Path

import numpy as np
import pytest
from pictures import PHOTOGRAPH, photograph, psnr
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.neighbors import NearestNeighbors

from blindpress.studies.audit import estimates, forms
from blindpress.studies.audit.examining import examine
from blindpress.studies.grey import grey_of, rows_of

PUBLISHED, FILES = "as published", "in files"


def png(path, pixels):
    Image.fromarray(pixels).save(path, "PNG")
    return Path(path).read_bytes()


def findings_of(data, schemes):
    found = examine("a.png", data, PHOTOGRAPH.read_bytes(), schemes).to_json()["findings"]
    return {(each["scheme"], each["variant"], each["form"], each["measure"]): each for each in found}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """Turned on its side, so that it shares no patch with the known image."""
    return png(tmp_path_factory.mktemp("audit") / "a.png", photograph(320, 384, top=40, left=100).swapaxes(0, 1))


@pytest.fixture(scope="module")
def findings(image):
    return findings_of(image, ["sealed", "unitary", "projection", "dct-sign"])


@pytest.mark.parametrize("form", [PUBLISHED, FILES])
@pytest.mark.parametrize("measure", ["model", "known_image"])
@pytest.mark.parametrize("scheme", [("unitary", None), ("projection", None), ("dct-sign", "shared")])
def test_a_fixed_transform_falls_to_the_plain_model_or_one_known_image(findings, scheme, form, measure):
    assert findings[*scheme, form, measure]["value"] > 0.999


def test_published_unitary_gives_away_means_and_neighbours(findings):
    assert findings["unitary", None, PUBLISHED, "means"]["rms_error"] < 0.2
    neighbours = findings["unitary", None, PUBLISHED, "neighbours"]
    assert neighbours["verdict"] == "leaks"
    assert neighbours["chance"] == pytest.approx(4 / (40 * 48), rel=0.2)


def test_the_neighbour_leak_is_not_understated(image, findings):
    patches = np.dstack([rows_of(plane) for plane in np.asarray(Image.open(io.BytesIO(image))).transpose(2, 0, 1)])
    rows = patches.reshape(len(patches), -1).astype(float)
    steps = NearestNeighbors(n_neighbors=1).fit(rows).kneighbors()[1][:, 0] - np.arange(len(rows))
    assert findings["unitary", None, PUBLISHED, "neighbours"]["value"] > np.isin(abs(steps), (1, 40)).mean()


def test_a_smooth_picture_is_pieced_together_from_its_edges():
    picture = gaussian_filter(np.random.default_rng(0).normal(0, 2000, (96, 128)), 4)
    steps = estimates.best_fitting(rows_of(picture)[:, None]) - np.arange(12 * 16)
    assert np.isin(abs(steps), (1, 16)).mean() > 0.8  # by chance, 0.02


def test_the_order_of_a_whole_image_file_leaks_with_no_model(findings):
    found = findings["dct-sign", "image", FILES, "neighbours"]
    assert found["given"] == "the ciphertext alone" and found["value"] > 0.25


def test_published_projection_gives_away_a_thumbnail_and_files_do_not(findings):
    assert findings["projection", None, PUBLISHED, "thumbnail"]["value"] > 0.99
    assert findings["projection", None, FILES, "thumbnail"]["verdict"] == "chance"


@pytest.mark.parametrize("variant", ["image", "each"])
def test_one_known_image_gives_the_signs_unless_each_file_has_its_own(findings, variant):
    assert findings["dct-sign", variant, PUBLISHED, "known_image"]["value"] > 0.98
    assert findings["dct-sign", variant, FILES, "known_image"]["value"] < 0.3


def test_no_estimate_of_a_sealed_file_beats_chance(findings):
    assert [each["verdict"] for each in findings.values() if each["scheme"] == "sealed"] == ["chance"] * 9


def test_the_audit_would_notice_a_sealed_file_that_was_not_encrypted(image, monkeypatch):
    monkeypatch.setattr(forms, "encrypt", lambda picture, *_, **__: rows_of(grey_of(picture)).astype("u1").tobytes())
    monkeypatch.setattr(forms, "split", lambda file: (None, [file]))
    assert "chance" not in {each["verdict"] for each in findings_of(image, ["sealed"]).values()}


def test_the_report_is_private_and_says_why(command):
    png("a.png", photograph())
    status, out, err = command("audit a.png -o report.html --scheme sealed --json")
    assert status == 0 and "keep it private" in err
    assert stat.S_IMODE(Path("report.html").stat().st_mode) == 0o600
    assert "shows your images" in Path("report.html").read_text()
    (row,) = json.loads(out)
    assert {each["scheme"] for each in row["findings"]} == {"sealed"}
    assert (row["sealed_makes_public"]["width"], row["sealed_makes_public"]["height"]) == (128, 96)


def test_a_replaced_report_is_private_too(command):
    png("a.png", photograph())
    Path("report.html").write_text("older")
    Path("report.html").chmod(0o644)
    assert command("audit a.png -o report.html --scheme sealed").status == 1
    assert Path("report.html").read_text() == "older"
    assert command("audit a.png -o report.html --scheme sealed --force").status == 0
    assert stat.S_IMODE(Path("report.html").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("pixels", "size"),
    [
        (photograph(101, 131, grey=True).astype(np.uint16) * 4, [128, 96]),
        (np.dstack([photograph(), np.full((96, 128), 200, np.uint8)]), [128, 96]),
        (photograph(grey=True) > 100, [128, 96]),
        (photograph(200, 1536), [768, 96]),
    ],
)
def test_deep_clear_bilevel_and_large_images_are_audited(command, pixels, size):
    png("a.png", pixels)
    status, out, _ = command("audit a.png -o report.html --scheme projection --json")
    (row,) = json.loads(out)
    assert status == 0 and row["measured_at"] == size
    assert all(each["verdict"] == "recovered" for each in row["findings"] if each["measure"] == "model")


def test_inputs_that_cannot_be_scored_are_named_and_the_rest_are_reported(command):
    png("good.png", photograph())
    png("small.png", photograph(40, 40))
    png("flat.png", np.full((96, 96), 7, np.uint8))
    Path("notes.txt").write_text("no image")
    status, out, err = command("audit good.png small.png flat.png notes.txt gone.png -o r.html --scheme sealed --json")
    assert status == 1 and [row["path"] for row in json.loads(out)] == ["good.png"]
    assert all(name in err for name in ("small.png", "flat.png", "notes.txt", "gone.png"))
    page = Path("r.html").read_text()
    assert "unexpected" not in err and "1 image of 5 audited" in page and "the image is flat" in page
    assert all(f"<td>{name}</td>" in page for name in ("small.png", "flat.png", "notes.txt", "gone.png"))


def test_the_report_starts_with_its_conclusion(command):
    png("a.png", photograph())
    assert command("audit a.png -o r.html --scheme sealed --scheme unitary").status == 0
    top = Path("r.html").read_text().partition("<img")[0]
    assert "With sealed, no estimate did better than chance. With unitary, a provider can recover" in top


def test_a_cmyk_original_is_not_shown_as_a_negative():
    Image.fromarray(photograph()).convert("CMYK").save(file := io.BytesIO(), "jpeg", quality=95)
    original = examine("a.jpg", file.getvalue(), PHOTOGRAPH.read_bytes(), []).original
    assert psnr(photograph(), Image.open(io.BytesIO(base64.b64decode(original.partition(",")[2])))) > 28


@pytest.mark.parametrize(
    "line", ["a.png -o a.png", "a.png -o .", "a.png -o new/", "a.png -o r.html --scheme rot13", "-o r.html"]
)
def test_wrong_usage_writes_nothing(command, line):
    before = png("a.png", photograph())
    assert command(f"audit {line} --force").status == 2
    assert Path("a.png").read_bytes() == before and not Path("r.html").exists()

import base64
import json
import re
from pathlib import Path

import numpy as np
import pytest
from pictures import photograph
from PIL import Image

from blindpress.studies.papers import codebooks, faces, natural, synthetic
from blindpress.studies.papers.study import Setup


@pytest.fixture(scope="module")
def trials():
    return synthetic.measure(Setup())


def test_secure_omp_finds_the_supports_of_omp_in_every_trial(trials):
    assert trials["methods"]["secure OMP"]["same_support_as_omp"] == trials["trials"] == 10_000


def test_the_non_unitary_control_is_clearly_worse(trials):
    for measure in ("l2_error", "support_distance"):
        plain, control = (np.mean(trials["methods"][name][measure]) for name in ("OMP", "non-unitary OMP"))
        assert control > 2 * plain


def test_only_the_right_key_decrypts_as_in_table_1(trials):
    assert trials["table_1"]["ours"]["right"]["mean"] < 5e-5
    assert 1.8 < trials["table_1"]["ours"]["wrong"]["mean"] < 2.1


def test_the_support_distance_is_equation_29():
    assert synthetic.support_distances(np.array([[1, 2, 0, 0, 0]]), np.array([[0, 1, 1, 1, 1]])) == [(4 - 1) / 4]


def test_the_seed_decides_the_results(command, trials):
    assert command("reproduce omp -o other --seed 1").status == 0
    other = json.loads(Path("other/results.json").read_text())
    assert other["synthetic"] == synthetic.measure(Setup(seed=1)) != trials
    assert [claim["holds"] for claim in other["claims"]] == [True] * 3


def test_barbara_agrees_with_table_2(data):
    ours, _ = natural.measure(np.asarray(Image.open(data / "classic" / "barbara.png")), Setup())
    secure = ours["methods"]["secure OMP"]
    assert secure["psnr"] == pytest.approx([28.13, 30.85, 33.12, 35.56, 39.12], abs=0.3)
    assert np.less(secure["atoms"], ours["methods"]["overcomplete DCT"]["atoms"]).all()
    assert max(ours["wrong_key_psnr"]) < 15


def test_least_squares_finds_codebooks_that_averaging_only_nears():
    random, sizes = np.random.default_rng(0), (8, 4, 4)
    books = [random.standard_normal((size, 6)) for size in sizes]
    indices = np.column_stack([random.integers(size, size=300) for size in sizes])

    def sums(found):
        return sum(book[column] for book, column in zip(found, indices.T, strict=True))

    averaged, solved = (
        np.abs(sums(estimate(sums(books), indices, sizes)) - sums(books)).mean()
        for estimate in (codebooks.by_averaging, codebooks.by_least_squares)
    )
    assert solved < 1e-3 < averaged < 0.3


def test_blocking_is_one_for_noise_and_high_for_tiles():
    noise = np.random.default_rng(0).standard_normal((4, 64, 64))
    assert faces.blocking(noise) == pytest.approx(1, abs=0.05)
    assert faces.blocking(noise + 3 * noise[:, :8, :8].repeat(8, 1).repeat(8, 2)) == pytest.approx(10**0.5, rel=0.2)


def lay_out(name, pixels):
    (path := Path("data", name)).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def lay_out_all(count=40):
    for number, name in enumerate(natural.PAPER):
        lay_out(f"classic/{name}.png", photograph(192, 192, grey=True, left=200 * number))
    for number in range(count + 2):
        crop = photograph(96, 96, grey=True, top=100 + number, left=200 + 7 * number % 23)
        lay_out(f"yaleb/{'train' if number < count else 'test'}/{number}.pgm", crop)


def test_every_part_runs_on_stand_in_images(command, monkeypatch):
    monkeypatch.setattr(codebooks, "COUNTS", (1, 30))
    lay_out_all()
    status, _, err = command("reproduce -o out --data data")
    assert status == 0 and "learning codebooks" in err
    numbers = json.loads(Path("out/results.json").read_text(), parse_constant=pytest.fail)
    plain, turned = ([point["psnr"] for point in numbers["faces"]["curves"][name]] for name in ("plain", "projection"))
    assert plain[:3] == pytest.approx(turned[:3], abs=0.3)  # k-means is blind to a rotation
    solved = numbers["codebooks"]["least squares"]
    assert solved["projection"][-1] > solved["dct-sign"][-1] + 5
    page = Path("out/report.html").read_text()
    assert all(f"Ours, after Figure {number}" in page for number in range(5, 16)) and "<b>Figure" not in page
    links = re.findall(r'<td><a href="#([^"]+)">', page)
    assert len(links) == len(numbers["claims"]) and all(page.count(f'id="{link}"') == 1 for link in links)
    charts = [base64.b64decode(chart) for chart in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    assert len(charts) == 10 and all(b"not copied from the paper" in chart for chart in charts)


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("classic/mandrill.png", photograph(), "not an 8-bit grey image"),
        ("yaleb/train/0.pgm", photograph(48, 48, grey=True), "differ in size"),
    ],
)
def test_a_wrong_image_is_named_before_any_work(command, name, pixels, cause):
    lay_out_all(count=3)
    lay_out(name, pixels)
    status, _, err = command("reproduce -o out --data data")
    assert status == 1 and err.startswith("error:") and cause in err and not Path("out").exists()


def test_missing_images_point_to_the_docs(command):
    assert command("reproduce multilayer -o out").status == 2
    status, _, err = command("reproduce -o out --data nowhere")
    assert status == 1 and "barbara.png" in err and "docs/papers.md" in err


def test_results_are_not_overwritten(command):
    Path("out").mkdir()
    Path("out/results.json").write_text("mine")
    status, _, err = command("reproduce -o out")
    assert status == 1 and err.startswith("error:") and Path("out/results.json").read_text() == "mine"

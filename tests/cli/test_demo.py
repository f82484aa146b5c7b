import re
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_the_demo_takes_both_schemes_through_and_draws_them(command):
    result = command("demo -o demo.png")
    assert result.status == 0
    assert result.out.count("nothing lost") == 2
    assert [float(psnr) > 25 for psnr in re.findall(r"([\d.]+) dB", result.out)] == [True] * 4
    with Image.open("demo.png") as picture:
        assert picture.width > 4 * 600
    assert command("demo -o demo.png").status == 1


def test_the_librarys_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "library.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert len(names["small"]) < len(names["blob"])

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "sparse.md"


def test_the_examples_run_and_their_claims_hold():
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    exec("".join(examples), {})

from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of outside test images."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the outside test images (../shared/data) are missing")
    return SHARED_DATA

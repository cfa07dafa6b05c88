from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and studies that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data in ../shared/data are absent")
    return folder

import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, which is not part of the repository."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("STRESS_FUSION_DATA", beside))
    if not folder.is_dir():
        pytest.skip(f"no real recordings in {folder}; set STRESS_FUSION_DATA")
    return folder


@pytest.fixture
def released(tmp_path):
    """Bags, results, a clip, a dataset, a model and a rig, as release 0.1.0 wrote them."""
    with tarfile.open(Path(__file__).parent / "released" / "v1.tar.xz") as archive:
        archive.extractall(tmp_path / "v1", filter="data")
    return tmp_path / "v1"

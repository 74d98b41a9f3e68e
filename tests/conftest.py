import os
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """Other people's data, which the project does not ship: a folder with `release/` and `benchmarks/`."""
    folder = os.environ.get("ASKTWICE_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ASKTWICE_REFERENCE_DATA does not name a folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def release(reference_data, tmp_path_factory):
    """The DBA authors' release, unpacked."""
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(reference_data / "release" / "dba-release.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "dba-release"

import zipfile

import pytest

from tests.importers.spark.record import ARCHIVE


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folders that Spark saved, each beside a JSON file of Spark's answers."""
    root = tmp_path_factory.mktemp("spark")
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(root)
    return root

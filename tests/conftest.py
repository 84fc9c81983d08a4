import os

# Tests run in parallel, and libraries that spin on every core would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from tests import zoo

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_generate_tests(metafunc):
    for fixture, core in (("zoo_case", False), ("core_case", True)):
        if fixture in metafunc.fixturenames:
            metafunc.parametrize(fixture, zoo.names(core=core), indirect=True)


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    """Keep the tests' builds out of the user's cache."""
    os.environ["TREEPORT_CACHE"] = str(tmp_path_factory.mktemp("builds"))


@pytest.fixture
def zoo_case(request):
    """Each model of the list."""
    return zoo.get(request.param)


@pytest.fixture
def core_case(request):
    """One model per kind of split, leaf and link."""
    return zoo.get(request.param)

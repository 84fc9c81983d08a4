import gc
import os

# Tests run in parallel, and libraries that spin on every core would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import pytest
from hypothesis import HealthCheck, settings

from tests import no_engines, zoo

ZOO_FIXTURES = {"zoo_case", "core_case", "program_case", "core_program"}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-engines", action="store_true", help=no_engines.__doc__)


def pytest_configure(config):
    if config.getoption("--no-engines"):
        config.pluginmanager.register(no_engines)


def pytest_collection_finish():
    # The libraries and the tests last to the end, so the collector need not keep visiting them.
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_generate_tests(metafunc):
    for fixture in ZOO_FIXTURES.intersection(metafunc.fixturenames):
        names = zoo.names(core="core" in fixture, programs="program" in fixture)
        metafunc.parametrize(fixture, names, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send all the tests of a model to one process, so that it is trained and converted once."""
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        names = [given[fixture] for fixture in ZOO_FIXTURES.intersection(given)]
        if names and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(names[0]))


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


@pytest.fixture
def program_case(request):
    """Each model of the list that has arithmetic around its trees."""
    return zoo.get(request.param)


@pytest.fixture
def core_program(request):
    """One of those per kind of arithmetic."""
    return zoo.get(request.param)

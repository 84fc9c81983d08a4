from tests.cli.conftest import run  # noqa: F401
from tests.databases import database  # noqa: F401

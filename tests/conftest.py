import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.server import ScriptedServer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the processes that we send it to would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
SLOWEST = {"test_embedded.py", "test_workers.py", "test_fault_run.py", "test_cluster.py"}


def pytest_collection_modifyitems(items):
    """Begun last, these files would leave the other cores idle for minutes."""
    items.sort(key=lambda item: item.path.name not in SLOWEST)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def model(server):
    from evothought import connect

    return connect(server.url)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "runs.db"


@pytest.fixture(autouse=True)
def _own_store(monkeypatch, tmp_path):
    """No test reads or writes the developer's own runs, or calls their server."""
    for name in (
        "BASE_URL",
        "MODEL",
        "API_KEY",
        "SET",
        "SEED",
        "METHOD",
        "HEADER",
        "CA_BUNDLE",
        "KIND",
        "FITNESS",
    ):
        monkeypatch.delenv(f"EVOTHOUGHT_{name}", raising=False)
    monkeypatch.setenv("EVOTHOUGHT_STORE", str(tmp_path / "runs.db"))

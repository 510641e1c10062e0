import gc
import os
import sys
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from tests.support.environment import clean_environment
from tests.support.provider import Provider

pytest_plugins = ["tests.support.browser", "tests.support.postgres"]

settings.register_profile(
    "hookline",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("hookline")


def pytest_configure(config):
    # Before collection, so that imports and module-scoped fixtures are covered too.
    patch = mock.patch.dict(os.environ, clean_environment(), clear=True)
    patch.start()
    config.add_cleanup(patch.stop)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files that drive a browser are the slowest. Started last, they leave other workers idle."""
    slow = {item.path for item in items if "browser" in getattr(item, "fixturenames", ())}
    items.sort(key=lambda item: item.path not in slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


def _forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Streamlit's test runner leaves its script as `__main__`, which child processes would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    threshold = gc.get_threshold()  # The command raises it.
    with mock.patch.dict(os.environ):
        yield
    gc.set_threshold(*threshold)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_databases") and "db" in metafunc.fixturenames:
        metafunc.parametrize("db", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def db(request, tmp_path):
    """The location of an empty database: SQLite, and under `both_databases` Postgres too."""
    if getattr(request, "param", None) == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return str(tmp_path / "hookline.db")


@pytest.fixture
def hookline(db):
    from agent_lib import Hookline

    with Hookline(db=db) as opened:
        yield opened

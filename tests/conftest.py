import os
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from tests.support.environment import clean_environment
from tests.support.provider import Provider

pytest_plugins = ["tests.support.browser"]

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
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def hookline(tmp_path):
    from agent_lib import Hookline

    with Hookline(db=str(tmp_path / "hookline.db")) as opened:
        yield opened

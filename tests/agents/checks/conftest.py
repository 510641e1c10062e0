import pytest

from tests.support.traps import Bench


@pytest.fixture
def bench(hookline, provider):
    return Bench(hookline, provider)

import logging

from agent_lib.records.errors import NotFound
from agent_lib.ui.server import _is_unexpected


def test_only_an_unexpected_error_is_logged():
    errors = NotFound("There is no such run."), KeyError("bug")
    records = [logging.makeLogRecord({"exc_info": (type(e), e, None)}) for e in errors]
    assert list(map(_is_unexpected, records)) == [False, True]

"""Errors whose message is written for the user and shown without a traceback."""


class HooklineError(Exception):
    """A request that Hookline refused or could not carry out."""


class NotFound(HooklineError):
    """No thread, run, approval or agent goes by that name."""


class InvalidInput(HooklineError):
    """A message, decision, file or setting is malformed or past a limit."""


class LoadError(HooklineError):
    """An agent or model could not be loaded."""


class StorageError(HooklineError):
    """The database is locked, full, read-only, corrupt or too new."""


class Disconnected(StorageError):
    """The connection to the database dropped. The last transaction may or may not have counted."""


class Forbidden(HooklineError):
    """The signed-in person's role does not allow this."""


class ThreadBusy(HooklineError):
    """The thread already has a run in progress."""


class ThreadPaused(ThreadBusy):
    """The thread's run waits for a decision."""


class AlreadyDecided(HooklineError):
    """Someone else decided the approval first."""


class AgentChanged(HooklineError):
    """The agent definition that paused a run is no longer at hand."""

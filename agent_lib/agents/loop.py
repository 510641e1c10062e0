"""The one event loop of the process.

Provider clients cache connections that belong to a loop, so a loop for each turn would fail
every second call.
"""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_lock = threading.Lock()
_loops: list[asyncio.AbstractEventLoop] = []


def submit(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Run a coroutine on the loop, with the caller's context variables."""
    with _lock:
        if not _loops:
            loop = asyncio.new_event_loop()
            # Sync tools of async agents run here. The default size follows the number of cores,
            # which would make a few slow tools hold up every other conversation.
            loop.set_default_executor(ThreadPoolExecutor(256, "hookline-blocking"))
            threading.Thread(target=loop.run_forever, name="hookline-loop", daemon=True).start()
            _loops.append(loop)
    return asyncio.run_coroutine_threadsafe(coroutine, _loops[0])

"""A worker: takes runs from the queue and gives them to this process's executor."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import psycopg
from procrastinate import App, JobContext, RetryStrategy
from procrastinate.exceptions import ConnectorException, JobAborted
from procrastinate.job_context import AbortReason

from agent_lib.agents.agent import Agent
from agent_lib.records.errors import StorageError
from agent_lib.runs.executor import Executor
from agent_lib.storage.queue import HEARTBEAT_SECONDS, STALLED_SECONDS, TASK, Queue

log = logging.getLogger("hookline")

_DROPPED = (ConnectorException, psycopg.Error)


def work(
    queue: Queue, executor: Executor, agent_at: Callable[[str, str], Agent], concurrency: int
) -> None:
    """Work until SIGINT or SIGTERM. Runs that are in progress then stay with the executor."""

    async def run(context: JobContext, run_id: str) -> None:
        try:
            await asyncio.to_thread(executor.take, run_id, agent_at)
            await asyncio.shield(asyncio.wrap_future(executor.settled(run_id)))
        except asyncio.CancelledError:
            if context.abort_reason() != AbortReason.USER_REQUEST:
                raise
            executor.stop(run_id)
            raise JobAborted from None

    async def session() -> None:
        app = queue.worker_app()
        # A job can come round again, because a run is taken only while the queue owns it.
        app.task(name=TASK, pass_context=True, retry=RetryStrategy(wait=1))(run)
        async with app.open_async():
            releasing = asyncio.create_task(_release_stalled(app, queue))
            try:
                await app.run_worker_async(
                    concurrency=concurrency,
                    delete_jobs="always",
                    install_signal_handlers=False,
                    fetch_job_polling_interval=0.5,
                    update_heartbeat_interval=HEARTBEAT_SECONDS,
                    shutdown_graceful_timeout=0,
                )
            finally:
                releasing.cancel()

    async def main() -> None:
        task, stopping = asyncio.current_task(), asyncio.Event()
        assert task is not None
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, _stop, task, stopping)
        while not stopping.is_set():
            with suppress(*_DROPPED):
                await session()
            if not stopping.is_set():
                log.warning("The connection to the queue dropped. Connecting again.")
                await asyncio.sleep(0.5)

    with suppress(asyncio.CancelledError):
        asyncio.run(main())


def _stop(task: asyncio.Task[None], stopping: asyncio.Event) -> None:
    stopping.set()
    task.cancel()


async def _release_stalled(app: App, queue: Queue) -> None:
    """A job in progress holds its thread's lock until it ends or someone puts it back.

    A dead worker's never end, and nor does one whose start or end met a dropped connection.
    """
    suspects: set[int] = set()
    while True:
        await asyncio.sleep(2 * HEARTBEAT_SECONDS)
        with suppress(*_DROPPED, StorageError):
            jobs = app.job_manager
            stalled = await jobs.get_stalled_jobs(seconds_since_heartbeat=STALLED_SECONDS)
            earlier, suspects = suspects, await asyncio.to_thread(queue.unbacked_jobs)
            for job_id in {job.id for job in stalled if job.id} | (earlier & suspects):
                await jobs.retry_job_by_id_async(job_id, datetime.now(UTC))

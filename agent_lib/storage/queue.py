"""The queue of runs that wait for a worker: Procrastinate's, in the same database.

A job holds only a run's id, and is added in the transaction that stores the run.
"""

import psycopg
from procrastinate import App, PsycopgConnector, SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.schema import SchemaManager
from sqlalchemy import text

from agent_lib.storage import runs
from agent_lib.storage.database import Connection, Database
from agent_lib.storage.owners import QUEUE
from agent_lib.storage.postgres import Postgres
from agent_lib.storage.runs import RunRow

TASK = "hookline.run"
HEARTBEAT_SECONDS = 1.0
STALLED_SECONDS = 10.0

_WORKERS = text(
    "SELECT count(*) FROM procrastinate_workers "
    "WHERE last_heartbeat > now() - make_interval(secs => :seconds)"
)
_UNBACKED = text(
    "SELECT id FROM procrastinate_jobs job WHERE status = 'doing' AND NOT EXISTS ("
    "SELECT 1 FROM runs WHERE runs.id = job.args->>'run_id' AND runs.status = 'running' "
    "AND runs.owner != :queue)"
)


class Queue:
    def __init__(self, db: Database, backend: Postgres) -> None:
        self._db = db
        self._backend = backend
        self._app = App(connector=SyncPsycopgConnector())
        with db.write() as connection:
            if connection.scalar(text("SELECT to_regclass('procrastinate_jobs')")) is None:
                connection.exec_driver_sql(SchemaManager.get_schema().replace("%", "%%"))

    def add(self, connection: Connection, row: RunRow) -> None:
        """Hand over a running run. The jobs of one thread are taken one at a time."""
        job = self._app.configure_task(
            TASK, lock=row.thread_id, connection=connection.connection.driver_connection
        )
        try:
            job_id = job.defer(run_id=row.id)
        except (ConnectorException, psycopg.Error) as error:
            raise self._backend.explain(error.__cause__ or error) from None
        runs.change(connection, row.id, owner=QUEUE, job_id=job_id)

    def cancel(self, connection: Connection, job_id: int) -> None:
        """Drop a job that waits, or tell its worker to stop."""
        driver = connection.connection.driver_connection
        try:
            self._app.job_manager.cancel_job_by_id(
                job_id, abort=True, delete_job=True, connection=driver
            )
        except (ConnectorException, psycopg.Error) as error:
            raise self._backend.explain(error.__cause__ or error) from None

    def workers(self) -> int:
        with self._db.read() as connection:
            return connection.scalar(_WORKERS, {"seconds": STALLED_SECONDS}) or 0

    def unbacked_jobs(self) -> set[int]:
        """The jobs that count as in progress although no worker has their run."""
        with self._db.read() as connection:
            return set(connection.scalars(_UNBACKED, {"queue": QUEUE}))

    def worker_app(self) -> App:
        return App(connector=PsycopgConnector(conninfo=self._backend.url, min_size=1, max_size=4))

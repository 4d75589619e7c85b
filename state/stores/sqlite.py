"""A store in an SQLite file, which the processes of one machine can share. A file lock holds a run."""

import asyncio
import hashlib
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TypeVar

from langgraph.checkpoint.sqlite import SqliteSaver

from evothought.state.errors import StoreError
from evothought.state.stores import locks
from evothought.state.stores.batching import Batching
from evothought.state.stores.database import BY_TIME, TABLES, Database, Row
from evothought.state.stores.store import LOCK_WAIT_SECONDS, Serializer

T = TypeVar("T")

LOOK_SECONDS = 0.05
"""One who only looks whether a run is held has its lock for an instant, so a holder tries twice."""


class _Saver(SqliteSaver):
    def __init__(self, path: Path, read_only: bool) -> None:
        # Where it cannot make its side files, SQLite reads only a file that it is told will not change.
        mode = "?mode=ro" if Path(f"{path}-shm").exists() else "?immutable=1"
        uri = path.as_uri() + mode * read_only
        connection = sqlite3.connect(uri, LOCK_WAIT_SECONDS, check_same_thread=False, uri=True)
        super().__init__(connection, serde=Serializer())
        self.is_setup, self._path, self._file = read_only, path, path.stat()

    def cursor(self, transaction: bool = True) -> closing[sqlite3.Cursor]:  # type: ignore[override]
        """It leaves the commit to the batch, and takes no lock, as one thread does all the work."""
        # SQLite would go on writing to a file that has no name.
        if transaction and not self.conn.in_transaction and not self._in_place():
            raise sqlite3.OperationalError("its file has been deleted or replaced")
        return closing(self.conn.cursor())

    def _in_place(self) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            return os.path.samestat(self._file, self._path.stat())
        return False


class SqliteStore(Database):
    """LangGraph's own tables. Its async saver is not used: cancelling it can leave the file locked."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._locks = Path(f"{self.path}-locks")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self.read_only = path.is_file() and not all(os.access(p, os.W_OK) for p in (path, path.parent))
            self._tables = _Saver(self.path, self.read_only)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot open the store {path}: {error}.") from error
        self._ready = self.read_only
        self._thread = Batching(self._tables)
        super().__init__(self._thread, str(path))

    async def set_up(self) -> None:
        if not self._ready:
            await self._thread.run_alone(self._set_up)

    async def close(self) -> None:
        await self._thread.run_alone(self._tables.conn.close)

    async def read(self, query: str, *values: object) -> list[Row]:
        return await self._with_cursor(lambda cursor: cursor.execute(query, values).fetchall(), writes=False)

    async def write_many(self, statement: str, rows: Sequence[Sequence[object]]) -> int:
        def work(cursor: sqlite3.Cursor) -> int:
            return sum(cursor.execute(statement, row).rowcount for row in rows)

        return await self._with_cursor(work, writes=True)

    async def running(self, run_id: str) -> bool:
        if run_id in self._held or self.read_only:
            return run_id in self._held
        return os.path.exists(file := self._lock_file(f"run {run_id}")) and not locks.sweep(file)

    async def compact(self) -> None:
        def work() -> None:
            # A file of format 1 is rewritten once, which also turns on what frees pages from then on.
            (mode,) = self._tables.conn.execute("PRAGMA auto_vacuum").fetchone()
            shrink = "PRAGMA incremental_vacuum" if mode else "PRAGMA auto_vacuum=INCREMENTAL; VACUUM"
            self._tables.conn.executescript(f"{shrink}; PRAGMA wal_checkpoint(TRUNCATE);")
            for file in self._locks.glob("*"):  # Those of killed processes, and of format 1.
                locks.sweep(str(file))

        with self.explained():
            await self._thread.run_alone(work)

    async def _with_cursor(self, work: Callable[[sqlite3.Cursor], T], *, writes: bool) -> T:
        def run() -> T:
            with self._tables.cursor(writes) as cursor:
                return work(cursor)

        with self.explained():
            return await self._thread.run(run)

    def _lock_file(self, name: str) -> str:
        return os.path.join(self._locks, hashlib.sha256(name.encode()).hexdigest()[:32])

    @asynccontextmanager
    async def _lock(self, run_id: str) -> AsyncIterator[None]:
        if self.read_only:
            raise StoreError(f"The store {self.name} is read-only.")
        file = self._lock_file(f"run {run_id}")
        try:
            if (lock := locks.take(file)) is None:
                await asyncio.sleep(LOOK_SECONDS)
                lock = locks.take(file)
        except OSError as error:
            raise StoreError(f"Cannot lock a run in the store {self.name}: {error.strerror}.") from error
        if lock is None:
            raise self._busy(run_id)
        try:
            yield
        except BaseException:
            await asyncio.sleep(0)  # A cancelled graph leaves writes behind, which must land under the lock.
            await self._thread.run(lambda: None)
            raise
        finally:
            locks.release(file, lock)

    def _set_up(self) -> None:
        if self._ready:
            return
        # SQLite does not wait for a lock while two processes both switch a new file to WAL.
        while (lock := locks.take(file := self._lock_file("setup"))) is None:
            time.sleep(LOOK_SECONDS)
        try:
            # Small pages waste less beside a reply. NORMAL survives kill -9 without an fsync for each call.
            new = "PRAGMA page_size=1024; PRAGMA auto_vacuum=INCREMENTAL;" * (not self.path.stat().st_size)
            self._tables.conn.executescript(f"{new} PRAGMA synchronous=NORMAL;")
            # The log is copied to the file every 4 MB, as it is by default with larger pages.
            (page,) = self._tables.conn.execute("PRAGMA page_size").fetchone()
            self._tables.conn.execute(f"PRAGMA wal_autocheckpoint={2**22 // page}")
            self._tables.setup()
            self._tables.conn.executescript(";".join([*TABLES, f"CREATE INDEX {BY_TIME}"]))
            self._ready = True
        finally:
            locks.release(file, lock)

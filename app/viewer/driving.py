"""Starting, forking, stepping, resuming and pausing runs for the pages."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from cachetools import LRUCache

from evothought.engine.method import GivenParts
from evothought.engine.registry import default_method, make_method, method_class
from evothought.engine.run import Runner, new_run_id
from evothought.engine.runs.editing import Edits
from evothought.engine.runs.forking import fork_run
from evothought.engine.runs.reading import read_head
from evothought.engine.runs.resuming import advance
from evothought.engine.settings import Model
from evothought.state.errors import EvothoughtError, RunBusyError
from evothought.state.run import RunInfo
from evothought.state.stores.store import Store
from evothought.state.stores.summary import run_state
from evothought.viewer.asking import KINDS, Asked, Offer

PAUSED = "paused"
REMEMBERED_ENDINGS = 1000
Instead = Callable[[RunInfo], GivenParts]
"""The parts that a stored run gets in place of the usual ones."""


class Waiting(NamedTuple):
    """A run that a queue has accepted, and that nothing is working on."""

    reason: str = ""
    """What stopped its last attempt."""
    due: float = 0.0
    """The Unix time of its next."""
    failed: bool = False
    """Whether the queue gave up before the run had begun."""


class Driver:
    """Every call goes to `model`. A URL in the store may be someone else's, so it is never used."""

    def __init__(
        self,
        store: Store,
        model: Model | Sequence[Model],
        parts: GivenParts,
        embedded: bool = False,
        instead: Instead | None = None,
    ) -> None:
        self._store, self._model, self._parts, self._embedded = store, model, parts, embedded
        self._instead = instead
        self.tasks: dict[str, asyncio.Task[None]] = {}
        self.endings: LRUCache[str, str] = LRUCache(REMEMBERED_ENDINGS)
        """`PAUSED`, or the error that a run's last step ended in. The store keeps only those of its nodes."""

    def new_id(self) -> str:
        return new_run_id()

    def check(self, run: RunInfo, changes: Mapping[str, Any]) -> None:
        """Raise to refuse going on with a run, or forking it with these changes to its settings."""

    async def waiting(self, run_id: str) -> Waiting | None:
        """Only the service has a queue."""
        return None

    def offer(self) -> Offer:
        own = self._parts.get("kind")
        return Offer(default_method(self._parts), list(dict.fromkeys([own.name, *KINDS] if own else KINDS)))

    async def ask(self, asked: Asked) -> str:
        """Returns the run's id once it has begun. Whatever stops it before that is raised."""
        parts = self._parts | {"kind": await asyncio.to_thread(asked.chosen_kind, self._parts.get("kind"))}
        cls = method_class(asked.method or default_method(parts, asked.settings))
        smaller = cls.cpu_settings if self._embedded else {}
        runner = Runner(make_method(cls, {**smaller, **asked.settings}), self._model, self._store, **parts)
        run_id, begun = self.new_id(), asyncio.get_running_loop().create_future()

        async def run() -> None:
            try:
                await runner.start(
                    asked.question,
                    images=asked.images,
                    run_id=run_id,
                    on_progress=lambda _: None if begun.done() else begun.set_result(None),
                )
            except EvothoughtError as error:
                if begun.done():
                    raise
                begun.set_exception(error)

        await asyncio.wait([begun, self._launch(run_id, run())], return_when=asyncio.FIRST_COMPLETED)
        if begun.done():
            begun.result()
        elif ending := self.endings.get(run_id):
            raise EvothoughtError(ending)
        return run_id

    async def fork(
        self, run_id: str, at: int | None, settings: Mapping[str, Any], edits: Edits, prefix: str = ""
    ) -> str:
        parts, new_id = await self._parts_for(run_id, settings), prefix + self.new_id()
        await fork_run(self._store, run_id, new_id, at, settings, edits, self._model, None, parts)
        return new_id

    async def go(self, run_id: str, *, one_step: bool) -> None:
        """Returns at once. The run goes on in the background."""
        parts = await self._parts_for(run_id, {})
        if await self._store.running(run_id) or run_id in self.tasks:
            raise RunBusyError(f"The run {run_id!r} is already running.")
        self.endings.pop(run_id, None)
        self._launch(run_id, advance(self._store, run_id, self._model, None, parts, None, one_step=one_step))

    async def pause(self, run_id: str) -> None:
        """As Ctrl-C does: the calls that have ended are kept, and those in flight are dropped."""
        if task := self.tasks.get(run_id):
            self.endings[run_id] = PAUSED
            task.cancel()
            await asyncio.wait([task])
        elif await self._store.running(run_id):
            raise RunBusyError("Another process is running it. Stop it there, or fork it here.")

    async def close(self) -> None:
        await asyncio.gather(*map(self.pause, list(self.tasks)))

    def _launch(self, run_id: str, work: Awaitable[None]) -> asyncio.Task[None]:
        task = self.tasks[run_id] = asyncio.create_task(self._noting_errors(run_id, work))
        task.add_done_callback(lambda _: self.tasks.pop(run_id))
        return task

    async def _noting_errors(self, run_id: str, work: Awaitable[None]) -> None:
        try:
            await work
        except EvothoughtError as error:
            self.endings[run_id] = str(error)
        except Exception as error:  # A user's own operator may raise anything.
            logging.getLogger(__name__).exception("The run %r failed.", run_id)
            self.endings[run_id] = f"It raised {type(error).__name__}. The server's log has the details."

    async def _parts_for(self, run_id: str, changes: Mapping[str, Any]) -> GivenParts:
        """Of our parts, those that this run was started with. Other runs in the store may have had more."""
        run = run_state(await read_head(self._store, run_id)).run
        self.check(run, changes)
        kind = self._parts.get("kind")
        wanted = {*run.parts, "budget", *(["kind"] if kind and kind.name == run.kind else [])}
        parts = self._parts | (self._instead(run) if self._instead else {})
        return cast(GivenParts, {name: part for name, part in parts.items() if name in wanted})

"""Seeing a new run's checkpoints as they are saved. Reading them back would cost as much as saving them."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata, CheckpointTuple

from evothought.state.private import RETURNED
from evothought.state.stores.store import Store
from evothought.state.stores.wrapping import Wrapping

OnCheckpoint = Callable[[CheckpointTuple], object]


class Trail(Wrapping):
    """The checkpointer of a run that is held, and has nothing stored yet."""

    def __init__(self, store: Store, on_checkpoint: OnCheckpoint | None) -> None:
        """`on_checkpoint` is given each in turn, once the results of its tasks are in."""
        super().__init__(store.saver)
        self.name, self._on_checkpoint = store.name, on_checkpoint
        self.head: CheckpointTuple | None = None
        self._returned: list[tuple[str, str, Any]] = []
        self._begun = False
        self._error: Exception | None = None

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if not self._begun:  # The graph's first reading.
            self._begun = True
            return self.head
        return await self.inner.aget_tuple(config)

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, *more: Any
    ) -> RunnableConfig:
        place = await self.inner.aput(config, checkpoint, metadata, *more)
        if _is_root(config):
            self._pass_on()
            self._returned = []
            self.head = CheckpointTuple(place, checkpoint, metadata, None, self._returned)
        return place

    async def aput_writes(self, config: RunnableConfig, writes: Sequence[Any], task: str, *more: Any) -> None:
        if _is_root(config):
            self._returned += [(task, channel, value) for channel, value in writes if channel == RETURNED]
        await self.inner.aput_writes(config, writes, task, *more)

    def end(self) -> None:
        """Pass on the last one. A listener's error waits until now, so that it costs the run nothing."""
        self._pass_on()
        if self._error:
            raise self._error

    def _pass_on(self) -> None:
        if self.head and self._on_checkpoint and not self._error:
            try:
                self._on_checkpoint(self.head)
            except Exception as error:
                self._error = error


def _is_root(config: RunnableConfig) -> bool:
    """An operator may run graphs of its own."""
    return not config["configurable"].get("checkpoint_ns")

"""A run in a line, from its latest checkpoint."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Literal

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph import START

from evothought.state.calls import calls_among, usage_of
from evothought.state.errors import StoreError
from evothought.state.migrations import check_format
from evothought.state.private import due_nodes, saved_errors
from evothought.state.records import Record, Result, Usage
from evothought.state.run import State
from evothought.state.stores.store import Place, Store, saved_results, state_of, thread

OUTAGES = ("ServerUnavailableError", "BusyError", "RateLimitError", "UnreachableError")
INTERRUPTIONS = (*OUTAGES, "CancelledError", "BudgetError", "StoreError")
"""The errors that are no fault of the run. Only their names are saved, so a subclass needs its own."""


class RunSummary(Record):
    id: str
    status: Literal["finished", "unfinished", "failed", "unreadable"]
    """An unfinished run may be paused, interrupted or still running. A failed one can be resumed too."""
    updated: datetime | None = None
    method: str = ""
    model: str = ""
    question: str = ""
    generation: int = 0
    next: tuple[str, ...] = ()
    answer: str | None = None
    confidence: float | None = None
    usage: Usage = Usage()
    """With the saved calls of a node that has not ended."""
    error: str | None = None
    """Why it failed, was interrupted or is unreadable."""
    forked_from: str = ""
    thread: str = ""
    """The app's thread, where the run is a step of an app's graph."""
    steps: int = 1
    """In a search by thread, how many of that thread's runs match."""


async def summaries(store: Store, places: Iterable[Place]) -> AsyncIterator[tuple[Place, RunSummary | None]]:
    """None where there is no run. Those that an app made through a sub-graph are named `thread/namespace`."""
    is_a_run: dict[str, bool] = {}
    for place in places:
        (thread_id, namespace), summary = place, None
        run_id = f"{thread_id}/{namespace}" if namespace else thread_id
        if namespace and thread_id not in is_a_run:
            is_a_run[thread_id] = False
            with suppress(StoreError), readable(store, thread_id):
                root = await store.saver.aget_tuple(thread(thread_id, ""))
                is_a_run[thread_id] = bool(root and is_ours(root))
        if not (namespace and is_a_run[thread_id]):  # A graph inside a run is a part of it.
            try:
                with readable(store, run_id):
                    head = await store.saver.aget_tuple(thread(*place))
                    summary = summary_of(run_id, head) if head and is_ours(head) else None
            except StoreError as error:
                summary = RunSummary(id=run_id, status="unreadable", error=str(error))
        yield place, summary


@contextmanager
def readable(store: Store, run_id: str) -> Iterator[None]:
    """Bytes that decode may still not be a checkpoint."""
    try:
        with store.explained():
            yield
    except (ValueError, LookupError, TypeError) as error:
        raise StoreError(f"The run {run_id!r} in {store.name} is damaged: {error!r:.300}") from error


def summary_of(run_id: str, head: CheckpointTuple) -> RunSummary:
    state, result, at = run_state(head), stored_result(head), head.config["configurable"]
    errors = sorted(saved_errors(head), key=lambda error: (error[0] in INTERRUPTIONS, not error[1]))
    name, message = next(iter(errors), (None, None))
    return RunSummary(
        id=run_id,
        thread=at["thread_id"] if at["checkpoint_ns"] else "",
        status="finished" if result else "unfinished" if name in (None, *INTERRUPTIONS) else "failed",
        error="It was cancelled." if name == "CancelledError" else message or name,
        updated=head.checkpoint["ts"],
        forked_from=state.run.forked_from,
        method=state.run.method,
        model=state.run.model,
        question=state.problem.question,
        generation=state.generation,
        next=due_nodes(head),
        answer=result and result.answer,
        confidence=result and result.confidence,
        usage=state.usage + usage_of(calls_among(saved_results(head))),
    )


def is_ours(saved: CheckpointTuple) -> bool:
    """Whether a method made it, and has read its question."""
    values = saved.checkpoint["channel_values"]
    begun = START not in values and "start" not in due_nodes(saved)
    return begun and isinstance(run := values.get("run"), dict) and "format" in run


def run_state(saved: CheckpointTuple) -> State:
    """The state in a checkpoint that is known to be a run's."""
    check_format(saved.checkpoint["channel_values"]["run"])
    if (state := state_of(saved)) is None:
        raise StoreError("A checkpoint is damaged: it holds no question.")
    return state


def stored_result(saved: CheckpointTuple | None) -> Result | None:
    result = saved.checkpoint["channel_values"].get("result") if saved else None
    return None if result is None else Result.model_validate(result)

"""A run in a line: its summary, from its latest checkpoint, and that as a row of the store's index."""

from datetime import datetime
from typing import Any, Literal

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph import START

from evothought.state.calls import calls_among, usage_of
from evothought.state.errors import StoreError
from evothought.state.private import due_nodes, saved_errors
from evothought.state.records import Record, Result, Usage
from evothought.state.run import State, check_format
from evothought.state.stores.database import Database
from evothought.state.stores.store import Store, saved_results, state_of, thread

INTERRUPTIONS = ("CancelledError", "BusyError", "ServerUnavailableError", "StoreError")
"""The errors that are no fault of the run."""
INDEXED_CHARS = 500
COLUMNS = (
    "id",
    "thread_id",
    "head",
    "updated",
    "method",
    "status",
    "confidence",
    "tokens",
    "words",
    "summary",
)
UPSERT = (
    f"INSERT INTO evothought_runs VALUES ({', '.join('?' * len(COLUMNS))}) "
    f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in COLUMNS[1:])}"
)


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


async def index_run(store: Store, run_id: str, head: CheckpointTuple | None) -> None:
    """Note how a run has ended. A search would find that out too, but then reads every new run at once."""
    if (
        isinstance(store, Database)
        and (head := head or await store.saver.aget_tuple(thread(run_id)))
        and is_ours(head)
    ):
        await store.write(UPSERT, *index_row(summary_of(run_id, head), run_id, head.checkpoint["id"]))


def index_row(run: RunSummary, thread_id: str, head: str) -> tuple[Any, ...]:
    run = run.but(question=run.question[:INDEXED_CHARS], answer=run.answer and run.answer[:INDEXED_CHARS])
    words = f"{run.id} {run.question} {run.answer or ''}".casefold().replace("\0", " ")
    updated = run.updated.timestamp() if run.updated else 0.0
    figures = run.method, run.status, run.confidence, run.usage.total_tokens
    return run.id, thread_id, head, updated, *figures, words, run.model_dump_json()


def summary_of(run_id: str, head: CheckpointTuple) -> RunSummary:
    state, result = run_state(head), stored_result(head)
    errors = sorted(saved_errors(head), key=lambda error: (error[0] in INTERRUPTIONS, not error[1]))
    name, message = next(iter(errors), (None, None))
    return RunSummary(
        id=run_id,
        status="finished" if result else "unfinished" if name in (None, *INTERRUPTIONS) else "failed",
        error="It was cancelled." if name == "CancelledError" else message or name,
        updated=head.checkpoint["ts"],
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

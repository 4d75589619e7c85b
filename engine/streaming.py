"""Driving a graph to its result, and telling whoever follows its progress."""

import inspect
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import StreamWriter

from evothought.engine.invocation import unheard
from evothought.state.channels import Json
from evothought.state.records import Progress, Result

OnProgress = Callable[[Progress], object]


@dataclass(frozen=True)
class Direct:
    """An `OnProgress` that neither waits nor raises, so phases call it themselves.

    Any other goes through LangGraph's custom stream, which costs tasks for each node and event.
    """

    note: StreamWriter

    def __call__(self, event: Progress) -> None:
        self.note(event)


def writer_for(on_progress: OnProgress | None) -> StreamWriter | None:
    """What phases call in place of the custom stream. None leaves it to that stream."""
    if on_progress is None:
        return unheard
    return on_progress.note if isinstance(on_progress, Direct) else None


async def streamed(
    graph: Any, given: Json | None, config: RunnableConfig, on_progress: OnProgress | None, options: Json
) -> Result | None:
    """None means that the graph stopped before it had a result."""
    listener = None if isinstance(on_progress, Direct) else on_progress
    result, modes = None, ["custom", "values"] if listener else ["values"]
    stream = graph.astream(given, config, stream_mode=modes, output_keys=["result"], **options)
    async with aclosing(stream) as events:
        async for mode, event in events:
            if mode == "values":
                result = event.get("result")
            elif listener and isinstance(event, Progress) and inspect.isawaitable(shown := listener(event)):
                await shown
    return result

"""All that we use of other libraries' private parts. tests/state/test_private.py fails when one changes."""

import ast
import asyncio
import copy
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult
from langchain_core.prompt_values import ChatPromptValue
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import BaseCheckpointSaver, ChannelVersions, Checkpoint, CheckpointTuple
from langgraph.checkpoint.base.id import uuid6
from langgraph.graph.state import CompiledStateGraph

Graph = TypeVar("Graph", bound=CompiledStateGraph[Any, Any, Any, Any])

CHECKPOINTER = "__pregel_checkpointer"
"""The config key under which a node finds the checkpointer that it runs under."""
RETURNED = "__return__"
"""The channel in which a task's result is saved."""
TASK_NOTE = "During task"
"""How the note begins that LangGraph adds to an error for each task that it passed through."""
_LAYOUT = 4
_DUE = "branch:to:"
_CALL = "__pregel_call"
_NO_MESSAGES = ChatPromptValue(messages=[])


def running_from(config: RunnableConfig) -> RunnableConfig:
    """The checkpoint that a running node started from. It has an id even where nothing is stored."""
    given = config["configurable"]
    namespace, checkpoint = next(reversed(given["checkpoint_map"].items()))
    place = {"thread_id": given.get("thread_id"), "checkpoint_ns": namespace, "checkpoint_id": checkpoint}
    return {"configurable": place}


def loop_of(config: RunnableConfig) -> weakref.ref[Any] | None:
    """LangGraph's object for the invocation that a node runs in. Only `untie` needs it, so it may be None."""
    with suppress(LookupError, AttributeError):
        return weakref.ref(config["configurable"][_CALL].keywords["schedule_task"].__self__)
    return None


def untie(loop: weakref.ref[Any] | None) -> None:
    """With a checkpointer it holds a method of its own, so a run's last state would wait for a collection."""
    if loop and (ended := loop()):
        vars(ended).pop("_checkpointer_put_after_previous", None)


def is_bookkeeping(channel: str) -> bool:
    """Whether a write is a task's result, an error or an interrupt, and not a change to the state."""
    return channel.startswith("__")


def due_nodes(saved: CheckpointTuple) -> tuple[str, ...]:
    """The nodes that run next. Asking the graph would need the run's method, which a reader may lack."""
    channels = saved.checkpoint["channel_values"]
    return tuple(sorted(name.removeprefix(_DUE) for name in channels if name.startswith(_DUE)))


def next_checkpoint(
    saver: BaseCheckpointSaver[Any], head: CheckpointTuple | None, writes: dict[str, Any], due: Iterable[str]
) -> tuple[Checkpoint, ChannelVersions]:
    """What a graph saves once the nodes due at `head` have written this, and the versions that are new."""
    before: Any = (
        head.checkpoint if head else {"channel_values": {}, "channel_versions": {}, "versions_seen": {}}
    )
    values, versions = before["channel_values"], before["channel_versions"]
    ran = {name: _DUE + name for name in (due_nodes(head) if head else ())}
    writes = writes | dict.fromkeys(_DUE + name for name in due)
    version = saver.get_next_version(max(versions.values(), default=None), None)
    changed = dict.fromkeys([*ran.values(), *writes], version)
    checkpoint = Checkpoint(
        v=_LAYOUT,
        id=str(uuid6()),
        ts=datetime.now(UTC).isoformat(),
        channel_values={name: values[name] for name in values if name not in changed} | writes,
        channel_versions=versions | changed,
        versions_seen=before["versions_seen"] | {name: {by: versions[by]} for name, by in ran.items()},
        updated_channels=sorted(writes),
    )
    return checkpoint, changed


def without_node(graph: Graph, name: str) -> Graph:
    """A copy that ends where this node is due, and unlike an interrupt prepares no task for it."""
    short = copy.copy(graph)
    short.nodes = {each: node for each, node in graph.nodes.items() if each != name}
    short.trigger_to_nodes = {
        each: nodes for each, nodes in graph.trigger_to_nodes.items() if name not in nodes
    }
    return short


def lighten_node(graph: Graph, name: str) -> None:
    """See `_lighten`. The node keeps a task of its own, so that its context variables stay its own."""
    with suppress(AttributeError):
        _lighten(graph.nodes[name].node, asyncio.create_task)


def lighten_task(work: Callable[..., Any]) -> None:
    """See `_lighten`."""
    with suppress(ImportError, AttributeError):
        from langgraph.pregel._call import get_runnable_for_task

        _lighten(get_runnable_for_task(work), lambda steps: steps)


def _lighten(sequence: Any, start: Callable[[Any], Any]) -> None:
    """Where no callback listens, run its steps without first preparing a traced run for each."""
    traced, steps = sequence.ainvoke, sequence.steps

    async def untraced(value: Any, config: RunnableConfig) -> Any:
        config.pop("run_name", None)  # What runs inside would take it for its own.
        var_child_runnable_config.set(config)
        for step in steps:
            value = await step.ainvoke(value, config)
        return value

    def ainvoke(value: Any, config: Any, **more: Any) -> Any:
        listened_to = more or getattr(config.get("callbacks"), "handlers", True)
        return traced(value, config, **more) if listened_to else start(untraced(value, config))

    sequence.ainvoke = ainvoke


def saved_errors(saved: CheckpointTuple) -> list[tuple[str, str]]:
    """The class and message of each error that a node or task raised. LangGraph saves their `repr`."""
    found = []
    for text in (str(value) for _, channel, value in saved.pending_writes or () if channel == "__error__"):
        name, _, arguments = text.partition("(")
        try:
            found.append((name, str(ast.literal_eval(f"({arguments}") or "")))
        except (ValueError, SyntaxError):
            found.append((name, text))
    return found


def as_subclass(graph: Any, subclass: type[Graph]) -> Graph:
    """`compile` cannot be asked for a subclass."""
    graph.__class__ = subclass
    return cast(Graph, graph)


def can_stream(model: BaseChatModel) -> bool:
    own, base = type(model), BaseChatModel
    return own._stream is not base._stream or own._astream is not base._astream


def openai_fields(model: Any, **options: Any) -> dict[str, Any]:
    """The body that langchain-openai would send, less its messages."""
    body = model._get_request_payload(_NO_MESSAGES, **options)
    return {key: value for key, value in body.items() if key != "messages"}


def openai_result(model: Any, reply: Any) -> ChatResult:
    return cast(ChatResult, model._create_chat_result(reply))


def event_parser() -> Callable[[bytes], Iterator[tuple[str | None, str]]]:
    """The openai SDK's parser of server-sent events: from a stream's next bytes to each name and data."""
    sdk = _streaming()
    lines, decode = sdk._SSELineDecoder().feed, sdk.SSEDecoder().decode

    def parse(chunk: bytes) -> Iterator[tuple[str | None, str]]:
        for line in lines(chunk):
            if event := decode(line.decode(errors="replace")):
                yield event.event, event.data

    return parse


@cache
def _streaming() -> Any:
    from openai import _streaming  # Slow to import, and reading a store does not need it.

    return _streaming

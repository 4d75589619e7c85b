"""A new run's first checkpoint, saved directly.

The graph takes two steps and three checkpoints to get there, about a tenth of what a one-call run costs.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.graph import add_messages

from evothought.state.private import CHECKPOINT_LAYOUT, due
from evothought.state.run import Problem, RunInfo


def stay_whole(messages: Sequence[BaseMessage]) -> bool:
    """Whether a graph's state takes them as they are. It merges those that share an id, and gives ids."""
    given: list[Any] = list(messages)
    return not given or add_messages([], given) == given


async def save_first(
    saver: BaseCheckpointSaver[Any],
    run_id: str,
    run: RunInfo,
    problem: Problem,
    messages: Sequence[BaseMessage],
    nodes: Sequence[str],
) -> None:
    """As the node `start` leaves it, less the empty values, and with `nodes` to run next."""
    values = {"run": run._stored(), "problem": problem._stored(), "messages": list(messages), **due(nodes)}
    versions = dict.fromkeys(values, saver.get_next_version(None, None))
    checkpoint = empty_checkpoint()
    checkpoint.update({"v": CHECKPOINT_LAYOUT, "channel_values": values, "channel_versions": versions})
    place: Any = {"configurable": {"thread_id": run_id, "checkpoint_ns": ""}}
    await saver.aput(place, checkpoint, {"source": "loop", "step": 1, "parents": {}}, versions)

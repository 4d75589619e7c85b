"""The saved record of one model call, and of the calls that make a sample."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from evothought.state.records import Record, ToolTurn, Usage, total_cost

Excerpt = tuple[str, int, int]
"""A stretch (source, start, end) of a text that the checkpoint already holds; see `State.sources`."""


class Call(Record):
    phase: str
    slot: int
    turn: int = 0
    """Its place, from 1, among the calls of a tool loop or an agent, which share a slot."""
    seed: int
    model: str = ""
    status: Literal["ok", "cut_off", "failed", "cancelled", "skipped", "too_long"]
    """A call that is `skipped` (the run had to stop) or `too_long` (for the context) cost nothing."""
    parts: tuple[str | Excerpt, ...] = ()
    """The prompt. Storing it whole would copy the population once for each child."""
    shown: tuple[str, ...] | None = None
    """The candidates left in a prompt that had to be shortened; None if it was not."""
    shared: bool = False
    """Whether another run of an eval paid for it, and this one took its reply."""
    judge: bool = False
    solves: bool = False
    """Whether it asked for a solution, and so carried the kind's request fields."""
    text: str = ""
    thinking: str = ""
    tool_calls: tuple[dict[str, str], ...] = ()
    results: tuple[str, ...] = ()
    """What the tools that it called gave, once its sample has ended."""
    message: dict[str, Any] = Field(default_factory=dict, repr=False)
    """The rest of the reply, where a conversation may go on from it; see `whole_message`."""
    error: str = ""
    """Why it failed, what but the token limit cut it off, or the stop reason that skipped or cancelled it."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    arrived_tokens: int | None = None
    """Of a cancelled call's stream."""
    confidence: float | None = None
    """From its log-probabilities, where the method asked for them: the lowest mean over a window."""
    seconds: float = 0.0
    ended: float = 0.0
    """Unix time."""

    def __hash__(self) -> int:
        return hash((self.phase, self.slot, self.turn, self.seed))

    @property
    def delivered(self) -> bool:
        return self.status in ("ok", "cut_off")

    @property
    def sent(self) -> bool:
        return self.status not in ("skipped", "too_long")

    @property
    def empty(self) -> bool:
        return not (self.text or self.tool_calls)

    def prompt(self, sources: Mapping[str, str]) -> str:
        """The exact prompt, given the sources of the state that the phase started from."""
        return "".join(p if isinstance(p, str) else sources[p[0]][p[1] : p[2]] for p in self.parts)


Sampled = tuple[Call, ...]
"""The calls of one sample, in order. The last holds its reply."""


def sample_in(result: Mapping[str, Any]) -> Sampled:
    """The calls in a task's saved result, which is one call, or holds a list of them, or neither."""
    return tuple(map(Call.model_validate, [result] if "slot" in result else result.get("calls", ())))


def samples_among(results: Iterable[Mapping[str, Any]]) -> list[Sampled]:
    """The samples that have ended, in order. A turn that was saved by itself is not yet one."""
    ended = (result for result in results if not result.get("turn") and "candidate" not in result)
    return sorted(filter(None, map(sample_in, ended)), key=lambda calls: (calls[0].phase, calls[0].slot))


def calls_among(results: Iterable[Mapping[str, Any]]) -> list[Call]:
    """Each call once, in order. A loop saves each turn as it ends, and then all with their results."""
    whole_last = sorted(results, key=lambda result: "calls" in result)
    calls = {(c.phase, c.slot, c.turn): c for result in whole_last for c in sample_in(result)}
    return [calls[place] for place in sorted(calls)]


def turns_of(calls: Sequence[Call]) -> tuple[ToolTurn, ...]:
    return tuple(
        ToolTurn(text=c.text, tool_calls=c.tool_calls, results=c.results) for c in calls if c.results
    )


def decoding_rate(calls: Iterable[Call]) -> float:
    """Tokens a second that one reply was decoded at, or 0 if none has arrived."""
    delivered = [call for call in calls if call.delivered]
    seconds = sum(call.seconds for call in delivered)
    return sum(call.completion_tokens for call in delivered) / seconds if seconds else 0.0


def seconds_of(calls: Iterable[Call], since: float = 0.0) -> float:
    """For how long, after the Unix time `since`, at least one of them was in flight."""
    seconds = 0.0
    for began, ended in sorted((c.ended - c.seconds, c.ended) for c in calls if not c.shared):
        seconds, since = seconds + max(0.0, ended - max(began, since)), max(since, ended)
    return seconds


def usage_of(calls: Iterable[Call]) -> Usage:
    calls = list(calls)
    cancelled = [call for call in calls if call.status == "cancelled"]
    unseen = sum(call.seconds for call in cancelled if call.arrived_tokens is None)
    return Usage(
        calls=sum(call.delivered for call in calls),
        prompt_tokens=sum(call.prompt_tokens for call in calls),
        completion_tokens=sum(call.completion_tokens for call in calls),
        cached_tokens=sum(call.cached_tokens for call in calls),
        reasoning_tokens=sum(call.reasoning_tokens for call in calls),
        cost=total_cost([call.cost for call in calls if call.delivered or call.status == "cancelled"]),
        failed_calls=sum(call.status == "failed" for call in calls),
        cancelled_calls=len(cancelled),
        estimated_cancelled_tokens=sum(call.arrived_tokens or 0 for call in cancelled)
        + round(unseen and unseen * decoding_rate(calls)),
        unmetered_calls=sum(c.delivered and not c.prompt_tokens + c.completion_tokens for c in calls),
    )

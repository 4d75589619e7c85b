"""Budgets of tokens, calls, money and time, and how phases that run side by side share them."""

import asyncio
import math
import threading
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from evothought.engine.settings import Budget, Settings
from evothought.state.calls import Call, seconds_of, usage_of
from evothought.state.errors import BudgetError
from evothought.state.records import Usage
from evothought.state.run import HALTS, State


class Allowance:
    """What is left to spend in one stage of a flow.

    `planned` gives, for each phase of the stage, the calls that it said it would make, or 0. Those are
    served first and in order, so that a run repeats exactly. `saved` are the calls made before a resume.
    """

    def __init__(
        self,
        state: State,
        settings: Settings,
        shared: Budget | None,
        planned: Mapping[str, int],
        saved: Sequence[Call],
    ) -> None:
        self._settings, self._shared, self._before, self._planned = settings, shared, state.usage, planned
        self._halted = state.stop_reason if state.stop_reason in HALTS else ""
        self._launched = Counter[str]()
        for call in saved:
            self._launched[call.phase] = max(self._launched[call.phase], call.sent * (call.slot + 1))
        self._used, self._sent, self._in_flight = usage_of(saved), sum(call.sent for call in saved), 0
        self._loop, self._lock = asyncio.get_running_loop(), threading.Lock()
        self._turn, self._call_ended = asyncio.Lock(), asyncio.Event()
        self.counts_money = bool(settings.cost_budget or shared)
        self.deadline: float | None = None
        if settings.time_budget:
            self.deadline = self._loop.time() + settings.time_budget - state.clock.seconds - seconds_of(saved)

    def launch(self, phase: str, slot: int) -> int:
        """Note a call, and return how many of the other phases' calls rank before it."""
        self._launched[phase] = max(self._launched[phase], slot + 1)
        if slot < self._planned[phase]:
            return self._planned_before(phase)
        return sum(max(n, self._launched[other]) for other, n in self._planned.items() if other != phase)

    def child_number(self, phase: str, child: int) -> int:
        """A child's place among the stage's, from 0. The phases that planned nothing take turns."""
        if self._planned[phase]:
            return self._planned_before(phase) + child
        others = [name for name, calls in self._planned.items() if not calls]
        return sum(self._planned.values()) + others.index(phase) + child * len(others)

    def refusal(self, position: int = 0) -> str:
        """The stop reason that bars the call at this position in the stage, or '' if it may be sent.

        A call that is let through is counted. An agent or a fitness may ask from another thread.
        """
        settings, before = self._settings, self._before
        with self._lock:
            made = before.calls + before.failed_calls + before.cancelled_calls + max(position, self._sent)
            spent = before + self._used
            reached = {
                self._halted: bool(self._halted),
                "call_budget": made >= (settings.call_budget or math.inf),
                "token_budget": spent.total_tokens >= (settings.token_budget or math.inf),
                "cost_budget": (spent.cost or 0) >= (settings.cost_budget or math.inf)
                or bool(self._shared and not self._shared.left),
                "time_budget": self._loop.time() >= (self.deadline or math.inf),
            }
            reason = next((reason for reason, holds in reached.items() if holds), "")
            self._sent += not reason
        if reason == "cost_budget" and self._shared and self._shared.pause and not self._shared.left:
            raise BudgetError(
                f"The budget of ${self._shared.dollars:g} is spent. Give a larger one to go on."
            )
        return reason

    def charge(self, call: Call) -> None:
        with self._lock:
            self._used += usage_of([call])
            self._sent -= not call.sent
        if self._shared and not call.shared:
            self._shared.charge(call.cost or 0)

    @asynccontextmanager
    async def admitted(self, longest_cost: float) -> AsyncIterator[None]:
        """Hold a call back while those in flight are expected to use up the tokens or the money."""
        async with self._turn:
            while self._in_flight and self._expects_overrun(longest_cost):
                self._call_ended.clear()
                await self._call_ended.wait()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._call_ended.set()

    def _expects_overrun(self, longest_cost: float) -> bool:
        """Prompts differ from phase to phase, so until this one has a reply, assume the longest."""
        settings, spent = self._settings, self._before + self._used
        tokens, cost = _mean_call(self._used if self._used.calls else self._before)
        if not self._used.calls:
            tokens, cost = tokens + settings.max_tokens, cost + longest_cost
        money = min(
            (settings.cost_budget or math.inf) - (spent.cost or 0),
            self._shared.left if self._shared else math.inf,
        )
        room = (settings.token_budget or math.inf) - spent.total_tokens
        return self._in_flight * tokens >= room or self._in_flight * cost >= money

    def _planned_before(self, phase: str) -> int:
        return sum(list(self._planned.values())[: list(self._planned).index(phase)])


def _mean_call(usage: Usage) -> tuple[float, float]:
    return usage.total_tokens / max(1, usage.calls), (usage.cost or 0) / max(1, usage.calls)

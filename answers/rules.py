"""The one place that reads a run's answers, and the one that counts them."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evothought.answers.kind import Kind
from evothought.answers.vote import Equivalence, Tally, count, leaders_by
from evothought.state.functions import called
from evothought.state.records import Candidate

Extract = Callable[[str], object]
Key = Callable[[str], object]

LAST_VOTE_SECONDS = 3
"""What comparing may take once the time budget is spent: the answers that were paid for still need a vote."""


@dataclass
class Rules:
    """A kind as one run uses it, with the user's functions in place of the kind's own."""

    kind: Kind
    extract: Extract | None = None
    equivalence: Equivalence | None = None
    key: Key | None = None
    deadline: float | None = None
    """On the event loop's clock."""
    _keys: dict[str, Any] = field(default_factory=dict, init=False)
    _warnings: dict[str, None] = field(default_factory=dict, init=False)
    _out_of_time: bool = field(default=False, init=False)

    async def read(self, candidate: Candidate, warn: Callable[[str], object]) -> Candidate:
        """The candidate with its answer. It abstains if it is cut off, or if reading it raises."""
        answer: object = None
        try:
            if candidate.readable:
                read = called(self.extract, candidate.text) if self.extract else self.kind.read(candidate)
                answer = await read
        except Exception as error:  # A model's text may break a user's reader in any way.
            warn(f"Reading an answer raised {error!a:.200}, so that candidate abstains.")
        return candidate.but(answer=None if answer is None else str(answer))

    async def tally(self, answers: Sequence[str | None], weights: Sequence[float] | None = None) -> Tally:
        votes = None
        if self.deadline is None:
            votes = await self._tally(answers, weights)
        elif not self._out_of_time:
            deadline = max(self.deadline, asyncio.get_running_loop().time() + LAST_VOTE_SECONDS)
            try:
                async with asyncio.timeout_at(deadline) as budget:
                    votes = await self._tally(answers, weights)
            except TimeoutError:
                if not budget.expired():
                    raise
                self._out_of_time = True
                self._warnings["The time budget ran out in a vote, so answers were counted as spelt."] = None
        votes = votes or await count(answers, weights, _as_spelt)
        return replace(votes, warnings=(*votes.warnings, *self._warnings)) if self._warnings else votes

    async def same(self, a: str, b: str) -> bool:
        if self.key:
            first, second = await self._key_of(a), await self._key_of(b)
            return first is not None and second is not None and bool(first == second)
        return bool(await (called(self.equivalence, a, b) if self.equivalence else self.kind.same(a, b)))

    async def _tally(self, answers: Sequence[str | None], weights: Sequence[float] | None) -> Tally:
        if self.key:
            answers = [a if a and await self._key_of(a.strip()) is not None else None for a in answers]
        elif not self.equivalence:
            return await self.kind.tally(answers, weights)
        return await count(answers, weights, leaders_by(self.same))

    async def _key_of(self, answer: str) -> Any:
        """None abstains, as a query that fails should."""
        if self.key and answer not in self._keys:
            try:
                self._keys[answer] = await called(self.key, answer)
            except Exception as error:
                self._keys[answer] = None
                self._warnings[f"`key` raised {error!a:.200}, so that answer abstains."] = None
        return self._keys[answer]


async def _as_spelt(texts: list[str]) -> dict[str, str]:
    return {text: text for text in texts}

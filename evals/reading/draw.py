"""Choosing questions by seed."""

import hashlib
import heapq
from collections.abc import Callable, Iterator

from pydantic import ConfigDict, Field

from evothought.evals.reading.layouts import Question
from evothought.state.records import Record


class Draw(Record):
    """An order that only the seed and the questions' ids decide, so any beginning of it is a fair sample."""

    model_config = ConfigDict(extra="forbid")

    seed: int
    skip: int = Field(0, ge=0)
    """The first so many are left out, such as those that a pilot used."""

    def of(self, read: Callable[[], Iterator[Question]], count: int | None) -> Iterator[Question]:
        def place(question: Question) -> bytes:
            return hashlib.sha256(f"{self.seed} {question.id}".encode()).digest()

        drawn = heapq.nsmallest(self.skip + count, read(), place) if count else sorted(read(), key=place)
        return iter(drawn[self.skip :])

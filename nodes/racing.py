"""Spending by need: a race of samples, which widens while the answer is in doubt and cancels the rest."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from evothought.engine.calls.attempt import Attempt
from evothought.engine.step import Step
from evothought.nodes.maths.race_rules import (
    ABSTAINS,
    ABSTENTIONS_TO_GIVE_UP,
    Finished,
    Rule,
    Standing,
    WeightedLead,
)
from evothought.state.calls import decoding_rate
from evothought.state.records import Candidate

FAILURES_TO_GIVE_UP = 4
PROSE_SAMPLES = 6
"""So many whole replies with no short answer show that the question has none."""
ENDINGS = {
    "decisive": "The lead was decisive.",
    "settled": "The lead was not decisive, but more samples were unlikely to change the answer.",
    "scattered": "The answers scattered, so the race gave up.",
    "limit": "Every sample that was allowed had been used.",
    "fruitless": "The samples gave no short answer to vote on, so the race ended early.",
    "halted": "A budget was spent, or a sample passed the fitness.",
}
UNDECIDED = ("settled", "scattered", "limit")


@dataclass(frozen=True)
class Race:
    """Sample until the rule ends the race, then cancel what is in flight. At most `limit` are launched.

    The note `race` holds the lead and the bar after each arrival, how many had arrived when it stopped,
    and which of `ENDINGS` it came to.
    """

    rule: Rule
    limit: int
    final: bool = True
    """False if evolution follows, for which an undecided race is no reason to stop."""

    async def __call__(self, step: Step) -> list[Candidate]:
        prompt, rule = step.prompt(step.settings.sample_prompt), self.rule
        if step.goal.seeks_the_fittest and isinstance(rule, WeightedLead):
            rule = rule._replace(patience=math.inf)
        board = _Board(step, rule, self.limit)
        going = await step.rejoin(prompt)
        while going:
            arrived = len(step.arrived)
            wanted = (await board.standing(without=board.failing)).wanted.item()
            if len(step.arrived) > arrived:
                continue  # More arrived while the answers were compared.
            if not wanted or step.halted or board.fruitless:
                break
            limit = min(self.limit, PROSE_SAMPLES) if board.only_prose else self.limit
            for _ in range(min(wanted - len(step.running), limit - len(step.attempts))):
                step.launch(prompt)
            going = await step.next_arrival()
        stopped = len(board.finished)
        if step.stop_reason == "solved" or not step.halted:  # A budget lets the calls under way finish.
            for attempt in step.running:
                attempt.cancel()
        population = await step.adopt()
        await self._conclude(step, board, stopped)
        return population

    async def _conclude(self, step: Step, board: "_Board", stopped: int) -> None:
        standing, children = await board.standing(), [attempt.candidate for attempt in board.finished]
        trusted = not board.failing and not any(child and child.feedback for child in children)
        endings = {
            "halted": step.halted,
            "fruitless": board.fruitless,
            "decisive": trusted and (await board.standing(strictly=True)).decisive,
            "limit": len(children) >= self.limit,
            "scattered": standing.scattered,
        }
        ended = next((ending for ending, holds in endings.items() if holds), "settled")
        weighed = zip(children, standing.weights[:, 0].tolist(), strict=True)
        step.note(
            weights={child.id: weight for child, weight in weighed if child},
            race={"arrivals": board.history, "stopped": stopped, "ended": ended, "limit": self.limit},
        )
        if ended == "decisive":
            step.stop("decisive")
        elif ended in UNDECIDED and self.final and trusted:
            step.stop("undecided")


@dataclass
class _Board:
    """How a race stands."""

    step: Step
    rule: Rule
    limit: int
    history: list[tuple[str | None, float, float]] = field(default_factory=list)

    @property
    def finished(self) -> list[Attempt]:
        return [each for each in self.step.arrived if each.call.delivered or each.call.status == "failed"]

    @property
    def failing(self) -> list[Attempt]:
        """Those that a fitness has scored. Had one passed, the race would be over."""
        seeking = self.finished if self.step.goal.seeks_the_fittest else ()
        return [
            each for each in seeking if each.check and each.candidate and each.candidate.fitness is not None
        ]

    @property
    def only_prose(self) -> bool:
        return not self.step.goal.checked and self.step.parts.only_prose([a.candidate for a in self.finished])

    @property
    def fruitless(self) -> bool:
        """Whether so many have failed, or given neither an answer nor a score, that more are a waste."""
        step, children = self.step, [attempt.candidate for attempt in self.finished]
        if not any(children):
            return len(children) >= FAILURES_TO_GIVE_UP
        useful = (c.readable if step.goal.checked else step.ballot(c) for c in children if c)
        if self.only_prose:
            return len(children) >= PROSE_SAMPLES
        return len(children) >= ABSTENTIONS_TO_GIVE_UP and not any(useful)

    async def standing(self, without: Sequence[Attempt] = (), strictly: bool = False) -> Standing:
        """What the rule makes of the samples so far, if those in `without` have no vote.

        Wordings of one step need not keep a race going, so they count as one unless it is `strictly`.
        """
        step, finished = self.step, self.finished
        ballots = [(a.candidate and a not in without and step.ballot(a.candidate)) or None for a in finished]
        votes = await step.count(ballots)
        sides: Iterable[tuple[int, ...]] = (g.members for g in votes.groups) if strictly else votes.camps
        answers = np.full((len(finished), 1), ABSTAINS)
        for members in sides:
            answers[list(members)] = min(members)
        tokens = np.array([each.candidate.tokens if each.candidate else 0 for each in finished], float)[
            :, None
        ]
        rate = decoding_rate(each.call for each in finished)
        running = rate * np.array([attempt.seconds for attempt in step.running])[:, None]

        def after(arrivals: int) -> Standing:
            return self.rule.judge(Finished(answers[:arrivals], tokens[:arrivals]), running, self.limit)

        for attempt in finished[len(self.history) :]:
            then, name = after(len(self.history) + 1), attempt.id if attempt.candidate else None
            self.history.append((name, round(then.lead.item(), 3), round(then.bar.item(), 3)))
        return after(len(finished))

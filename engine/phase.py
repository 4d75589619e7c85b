"""Running one operator as a graph node: from stored state to a `Step`, and back to stored changes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.types import StreamWriter

from evothought.answers.vote import counted_as
from evothought.engine.adapters.first_sample import first_sample_or
from evothought.engine.calls.budget import Allowance
from evothought.engine.calls.caller import Caller
from evothought.engine.calls.checks import Checks
from evothought.engine.calls.invocation import Invocation, invocation_of
from evothought.engine.calls.models import Models
from evothought.engine.calls.nursery import Nursery
from evothought.engine.calls.planner import Planner
from evothought.engine.calls.request import Asked
from evothought.engine.calls.tasks import attachments_for, saved_before_resume
from evothought.engine.calls.warnings import call_warnings
from evothought.engine.flow import Stage
from evothought.engine.settings import Parts, Settings
from evothought.engine.step import Step
from evothought.engine.survival import stop_if_barren
from evothought.servers.slots import Slots
from evothought.state.calls import calls_among, seconds_of, usage_of
from evothought.state.channels import Json, overwrite
from evothought.state.conversation import placeholder_keys
from evothought.state.errors import InputError
from evothought.state.private import running_from
from evothought.state.records import Candidate, Progress
from evothought.state.run import Clock, State

WRITTEN_WHEN_EMPTY = ("population", "votes", "tied", "counted_as")


@dataclass(frozen=True)
class Phase:
    name: str
    stage: Stage
    """It and those that run beside it. Their candidates join the population instead of replacing it."""
    settings: Settings
    parts: Parts
    models: Models
    check_slots: Slots

    async def run(self, values: Json, config: RunnableConfig) -> Json:
        began, invocation, state = time.monotonic(), invocation_of(config), State.model_validate(values)
        changes: Json = {"notes": {}, "warnings": []}
        report = partial(_report, invocation.writer or get_stream_writer(), state, changes)
        rules_given = partial(invocation.rules, state, self.settings, self.parts)
        await self.parts.ready()
        messages = values["messages"] if state.problem.verbatim else []
        images = await attachments_for(
            [*state.problem.all_images, *placeholder_keys(messages)], values, config
        )
        asked, kind = Asked(state.problem, messages, images), rules_given(state.notes).kind
        planner = Planner(asked, await self.models.cast(self.settings), self.settings, self.parts, kind)
        caller = Caller(self.name, state, await self._allowance(state, config), invocation, report)
        checks = self._checks(state, planner, caller, invocation)
        nursery = Nursery(state, caller, planner, checks, rules_given, changes["warnings"].append)
        step = Step(state, nursery, changes)

        report(caller, "phase_start")
        operator = self.stage.operators[self.name]
        if self.parts.vote_on is None or state.clock.step:
            returned = await operator(step)
        else:
            returned = await first_sample_or(operator, step, nursery, invocation.on_text)
        votes = await self._take_in(returned, step, nursery, changes)
        changes["warnings"] += [*caller.warnings, *call_warnings(self.name, caller.ended)]
        if state.problem.verbatim:
            invocation.replies += [call for call in caller.ended if call.solves and call.delivered]
        caller.usage = usage_of(caller.ended)  # What cancelled calls wrote is estimated from the others.
        changes["usage"] = caller.usage.stored()
        changes["clock"] = self._clock(step, nursery, time.monotonic() - began).model_dump()
        changes["attachments"] = "attachments" not in values and images
        report(caller, "phase_end", votes)
        return {name: value for name, value in changes.items() if value or name in WRITTEN_WHEN_EMPTY}

    async def _take_in(
        self, returned: object, step: Step, nursery: Nursery, changes: Json
    ) -> dict[str, int] | None:
        """Store what the operator returned. Gives the votes, if the population has new members."""
        state, population = nursery.state, None if returned is None else self._candidates(returned)
        if self.stage.side_by_side:
            changes["offspring"] = [candidate.stored() for candidate in population or ()]
            return None
        if population is None and not state.offspring:
            return None
        if population is None:
            population = step.population
        elif nursery.named:
            population = await self.stage.survival(step, population)
        changes["population"] = [candidate.stored() for candidate in population]
        changes["offspring"] = state.offspring and overwrite([])
        if not (nursery.named or state.offspring):
            return None
        if not state.opening:
            changes["opening"] = [[c.answer, c.tokens] for c in population if c.generation == 0]
        votes = await step.count(answers := [candidate.answer for candidate in population])
        changes["counted_as"] = counted_as(votes, answers)
        return votes.votes

    async def _allowance(self, state: State, config: RunnableConfig) -> Allowance:
        """The phases of a stage share one."""
        settings = self.settings
        await self.models.require_prices(settings, self.parts)
        budgets = settings.token_budget, settings.call_budget, settings.cost_budget, settings.time_budget
        saved = calls_among(await saved_before_resume(config)) if any(budgets) else []
        known, start = invocation_of(config).allowances, running_from(config)["configurable"]["checkpoint_id"]
        if start not in known:
            known.clear()
            known[start] = Allowance(
                state, settings, self.parts.budget, self.stage.planned(state.generation), saved
            )
        return known[start]

    def _checks(
        self, state: State, planner: Planner, caller: Caller, invocation: Invocation
    ) -> Checks | None:
        if (fitness := self.parts.fitness or planner.kind.fitness) is None:
            return None
        for c in (*state.population, *state.offspring):
            if c.answer is not None and c.fitness is not None:
                invocation.checked.setdefault(
                    c.answer, c.model_dump(include={"fitness", "feedback", "objectives"})
                )
        known = None if self.parts.fitness else invocation.checked
        return Checks(fitness, state.problem.question, self.check_slots, caller, known)

    def _clock(self, step: Step, nursery: Nursery, seconds: float) -> Clock:
        state, calls = nursery.state, nursery.caller.ended
        clock, sent, stage = (
            state.clock,
            [call for call in calls if call.sent],
            next(iter(self.stage.operators)),
        )
        visits = clock.visits if clock.generation == state.generation else {}
        began = time.time() - seconds
        seconds += seconds_of(call for call in calls if call.ended < began)  # Those before a resume.
        # The children of phases side by side are judged together, by the phase after them.
        born = () if self.stage.side_by_side else nursery.born or state.offspring
        return Clock(
            step=clock.step + 1,
            seconds=round(clock.seconds + seconds, 3),
            failing=all(call.status == "failed" for call in sent) if sent else clock.failing,
            barren=stop_if_barren(step, born, calls, clock.barren),
            judged=any(call.judge for call in calls),
            generation=state.generation,
            visits=visits | {stage: visits.get(stage, 0) + 1},
        )

    def _candidates(self, returned: object) -> list[Candidate]:
        if not isinstance(returned, Sequence) or not all(isinstance(c, Candidate) for c in returned):
            raise InputError(f"The operator '{self.name}' must return a list of candidates, or None.")
        return list(returned)


def _report(
    write: StreamWriter,
    state: State,
    changes: Json,
    caller: Caller,
    kind: Literal["phase_start", "call_end", "phase_end"] = "call_end",
    votes: dict[str, int] | None = None,
) -> None:
    """It is not given the step: that cycle would keep every reply in memory until a collection."""
    event = Progress(
        kind=kind,
        method=state.run.method,
        phase=caller.phase,
        generation=changes.get("generation", state.generation),
        calls_done=caller.samples_ended,
        calls_launched=len(caller.flights),
        votes=votes,
        usage=state.usage + caller.usage,
    )
    write(event)

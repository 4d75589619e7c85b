"""A user's own wiring cannot collide, overspend or loop for ever."""

import asyncio

import pytest

from evothought import MajorityVote, Method, ModelError, connect, open_runs, solve
from evothought.nodes import Critique, Evolve, Sample, Vote
from tests.support.server import error, varied

QUESTION = "What is 6 × 7?"


def wired(wire, **settings):
    return type(
        "Wired", (Method,), {"name": "wired", "wire": lambda _, flow: wire(flow), "__module__": __name__}
    )(**settings)


async def twice(step):
    prompt = step.prompt("{question} {answer_format}")
    return await step.breed([prompt] * 2) + await step.breed([prompt])


STAGES = {"ours": [Sample(3), Sample(3)], "own": [twice, twice], "mixed": [twice, Sample(3)]}


@pytest.mark.parametrize("stage", STAGES.values(), ids=STAGES)
async def test_phases_side_by_side_get_their_own_ids(model, stage):
    result = await solve(QUESTION, wired(lambda flow: flow.then(stage, Vote())), model=model)
    assert sorted(c.id for c in result.candidates) == [f"g0.{n}" for n in range(1, 7)]


@pytest.mark.parametrize("budget", [1, 3, 4, 5])
@pytest.mark.parametrize("stage", STAGES.values(), ids=STAGES)
async def test_they_share_the_call_budget(server, model, stage, budget):
    result = await solve(QUESTION, wired(lambda f: f.then(stage, Vote()), call_budget=budget), model=model)
    assert (len(server.requests), result.stop_reason) == (budget, "call_budget")


async def test_a_loop_that_breeds_nothing_runs_that_many_rounds(server, model):
    def wire(flow):
        flow.then(Sample(1)).loop(Critique("{question} {solution} Review."), generations=2).then(Vote())
        flow.loop(Critique("{question} {solution} Again."), generations=3)

    await solve(QUESTION, wired(wire), model=model)
    assert [prompt.split()[-1] for prompt in server.prompts[1:]] == ["Review."] * 2 + ["Again."] * 3


async def test_a_later_vote_clears_a_tie(server, model):
    server.script = lambda seen: varied(seen, ["7" if "Solution 1" in seen.prompt else str(seen.number)])
    method = wired(lambda flow: flow.then(Sample(2), Vote(), Evolve("{question} {solutions}", 3), Vote()))
    result = await solve(QUESTION, method, model=model)
    assert (result.votes, result.tied, result.warnings) == ({"7": 3}, False, [])


async def test_the_time_before_an_interruption_counts(server, store):
    async def slow(seen):
        await asyncio.sleep(0.5)
        return varied(seen) if seen.number != 2 else error(503)

    server.script, model = slow, connect(server.url, retries=0, concurrency=1)
    given = {"model": model, "store": store, "run_id": "run"}
    with pytest.raises(ModelError):
        await solve(QUESTION, method := MajorityVote(population=3, time_budget=600), **given)
    server.script = varied
    await solve(QUESTION, method, **given)
    async with open_runs(store) as runs:
        assert (await runs.show("run")).checkpoint().state.clock.seconds >= 1


@pytest.mark.parametrize("budget", [{"time_budget": 3}, {"token_budget": 900, "max_tokens": 30}])
async def test_a_budget_lives_for_one_invocation(server, store, budget):
    method, model = MajorityVote(population=40, **budget), connect(server.url, retries=0, concurrency=1)
    server.script = lambda seen: varied(seen) if seen.number < 10 else error(503)
    with pytest.raises(ModelError) as outage:  # It is kept, as are the frames that it refers to.
        await solve(QUESTION, method, model=model, store=store, run_id="run")
    await asyncio.sleep(3.1 if "time_budget" in budget else 0)
    server.script = varied
    result = await solve(QUESTION, method, model=model, store=store, run_id="run")
    assert outage.value and result.answer
    assert result.usage.calls > 10 if "time_budget" in budget else 900 <= result.usage.total_tokens < 960

"""Samples that run tools, and an agent as the sampler."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from pydantic import BaseModel

from evothought import (
    AdaptiveVote,
    InputError,
    MajorityVote,
    ModelError,
    PopulationEvolve,
    Structured,
    connect,
    open_runs,
    solve,
)
from tests.support.parts import ONE_MODEL, WordEmbeddings, small
from tests.support.server import Reply, error, text_of, varied

QUESTION = "What is 6 × 7?"


def calls(name, **arguments):
    made = {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return Reply(None, "tool_calls", extra={"tool_calls": [made]})


def results(seen):
    return [text_of(message) for message in seen.body["messages"] if message["role"] == "tool"]


def using_a_tool(seen):
    if not seen.body.get("tools"):
        return varied(seen)
    return varied(seen, results(seen)[-1:]) if results(seen) else calls("multiply", a=6, b="7")


@pytest.fixture
def ran():
    return []


@pytest.fixture
def multiply(ran):
    def multiply(a: int, b: int) -> int:
        """The product."""
        ran.append((a, b))
        return a * b

    return multiply


@pytest.mark.parametrize("name", ONE_MODEL)
async def test_every_method_gives_each_sample_a_loop_and_bills_it(server, model, multiply, ran, name):
    server.script = using_a_tool
    result = await solve(QUESTION, small(name), model=model, tools=[multiply], embeddings=WordEmbeddings())
    assert (result.answer, [turn.results for turn in result.winner.turns]) == ("42", [("42",)])
    assert len(ran) == sum(bool(results(seen)) for seen in server.requests)
    assert result.usage.calls == len(server.delivered) == len({seen.seed for seen in server.requests})
    assert result.usage.prompt_tokens == sum(seen.usage["prompt_tokens"] for seen in server.delivered)


@pytest.mark.parametrize(
    ("made", "told"),
    [
        (calls("divide", a=1, b=0), "ZeroDivisionError"),
        (calls("divide", a="one", b=1), "arguments of divide"),
        (calls("guess"), "The tools are: divide"),
        (calls("divide", a=10**300, b=1), " […] "),
    ],
)
async def test_an_error_goes_back_to_the_model_and_output_is_limited(server, model, made, told):
    @tool
    async def divide(a: int, b: int) -> int:
        """The quotient."""
        return a // b

    server.script = lambda seen: r"\boxed{42}" if results(seen) else made
    result = await solve(QUESTION, small("cot", tool_output_chars=200), model=model, tools=[divide])
    assert result.answer == "42" and told in results(server.requests[1])[0]


WRITTEN = '{"name": "multiply", "arguments": {"a": 6, "b": 7}}'


@pytest.mark.parametrize(
    "text",
    [
        WRITTEN,
        f"{WRITTEN}\n</tool_call>",
        f"6 × 7\n= 41\n\n{WRITTEN}\n41",
        "[multiply(a=6, b=7)]",
        f"<tool_call>\n{WRITTEN}\n</tool_call>\n\\boxed{{41}}",
    ],
)
async def test_a_call_that_the_server_left_in_the_text_is_run(server, model, multiply, ran, text):
    server.script = lambda seen: f"It took:\n{WRITTEN}\n\\boxed{{42}}" if seen.number else text
    result = await solve(QUESTION, small("cot"), model=model, tools=[multiply])
    assert (result.answer, ran, len(server.requests)) == ("42", [(6, 7)], 2)
    assert text_of(server.requests[1].body["messages"][-1]) == "Output:\n42"


@pytest.mark.parametrize(("text", "told"), [(WRITTEN, "42"), (WRITTEN.replace("6", '"six"'), "Error")])
async def test_such_a_call_is_never_the_answer(server, model, multiply, text, told):
    server.script = lambda seen: text
    result = await solve(QUESTION, small("cot", max_turns=2), model=model, tools=[multiply])
    assert result.answer is None and told in text_of(server.requests[1].body["messages"][-2])
    assert any("max_turns" in warning for warning in result.warnings)


async def test_talk_about_a_tool_is_no_call(server, model, multiply, ran):
    server.script = lambda seen: r"I could use multiply(6, 7), but it is plainly \boxed{42}."
    assert (await solve(QUESTION, small("cot"), model=model, tools=[multiply])).answer == "42" and not ran


async def test_the_last_turn_must_answer(server, model, multiply, ran):
    def script(seen):
        return r"\boxed{42}" if seen.body.get("tool_choice") == "none" else calls("multiply", a=1, b=1)

    server.script = script
    result = await solve(QUESTION, small("cot", max_turns=4), model=model, tools=[multiply])
    assert (result.answer, len(server.requests), len(ran)) == ("42", 4, 3)


@pytest.mark.parametrize("budget", [{"call_budget": 7}, {"token_budget": 100}])
async def test_each_turn_is_budgeted(server, multiply, budget):
    server.script = lambda seen: calls("multiply", a=1, b=1)
    method, model = MajorityVote(population=3, **budget), connect(server.url, concurrency=1)
    result = await solve(QUESTION, method, model=model, tools=[multiply])
    assert result.stop_reason == next(iter(budget)) and result.usage.calls == len(server.requests) <= 7
    assert sum(seen.usage["total_tokens"] for seen in server.requests[:-1]) < budget.get("token_budget", 1e9)


@pytest.mark.parametrize("method", [MajorityVote(population=8), AdaptiveVote(population=8, certainty=0.999)])
async def test_interleaved_loops_resume_each_with_its_own_results(server, store, method):
    ran, down = [], True

    async def echo(text: str) -> str:
        """Gives it back."""
        ran.append(text)
        await asyncio.sleep(int(text) % 5 / 200)
        return text

    def script(seen):
        """Each turn echoes its own seed, and the answer is whether the loop got back what it sent."""
        if down and seen.number >= 14:
            return error(503)
        sent = [
            m["tool_calls"][0]["function"]["arguments"] for m in seen.body["messages"] if m.get("tool_calls")
        ]
        own = [json.loads(each)["text"] for each in sent] == results(seen)
        return calls("echo", text=str(seen.seed)) if len(sent) < 3 else varied(seen, [str(int(own))])

    server.script = script
    given = {"model": connect(server.url, retries=0), "store": store, "run_id": "r", "tools": [echo]}
    with pytest.raises(ModelError):
        await solve(QUESTION, method, **given)
    down = False
    result = await solve(QUESTION, method, **given)
    assert list(result.votes) == ["1"] and len(ran) == len(set(ran))
    assert len(server.delivered) == len({seen.seed for seen in server.delivered}) >= result.usage.calls >= 14
    async with open_runs(store) as runs:
        assert (
            sum(c.delivered for at in (await runs.show("r")).checkpoints for c in at.calls)
            == result.usage.calls
        )


async def test_a_mixed_population_and_a_child_that_sees_what_its_parents_tools_gave(server, model, multiply):
    server.script = using_a_tool
    method = PopulationEvolve(population=4, generations=1, early_stop=False, tool_share=0.5)
    result = await solve(QUESTION, method, model=model, tools=[multiply])
    assert [bool(c.turns) for c in sorted(result.candidates, key=lambda c: c.id)] == [True, False] * 2
    assert (
        text_of(server.requests[-1].body["messages"][0]).count(
            'Ran multiply:\n{"a": 6, "b": "7"}\nOutput:\n42'
        )
        == 2
    )


async def test_a_schema_is_told_and_not_enforced_while_tools_may_be_called(server, model, multiply):
    class Product(BaseModel):
        value: int

    server.script = lambda seen: (
        f'{{"value": {results(seen)[0]}}}' if results(seen) else calls("multiply", a=6, b=7)
    )
    result = await solve(QUESTION, "cot", model=model, tools=[multiply], kind=Structured(Product))
    assert result.parsed == Product(value=42) and "response_format" not in server.requests[0].body


@pytest.mark.parametrize("tools", [print, [3], [lambda x: x]])
async def test_what_is_no_list_of_tools_is_refused(server, model, tools):
    with pytest.raises(InputError, match="tool"):
        await solve(QUESTION, model=model, tools=tools)
    assert not server.requests


@pytest.mark.parametrize("stored", [False, True])
async def test_an_agent_makes_each_sample_and_its_calls_are_billed(
    server, model, multiply, ran, store, stored
):
    server.script = using_a_tool
    agent = create_agent(model, [multiply])
    result = await solve(QUESTION, MajorityVote(population=3), model=agent, store=store if stored else None)
    assert (result.votes, len(ran), result.usage.calls) == ({"42": 3}, 3, 6)
    assert result.usage.total_tokens == sum(seen.usage["total_tokens"] for seen in server.delivered)
    assert [turn.results for turn in result.winner.turns] == [("42",)]


async def test_an_agents_calls_count_against_the_budget(server, model, multiply):
    server.script = lambda seen: calls("multiply", a=1, b=1)
    result = await solve(
        QUESTION, MajorityVote(population=2, call_budget=5), model=create_agent(model, [multiply])
    )
    assert (result.stop_reason, result.usage.calls, len(server.requests)) == ("call_budget", 5, 5)


async def test_an_agent_resumes_from_its_last_step(server, multiply, ran, store):
    given = {"model": create_agent(connect(server.url, retries=0), [multiply]), "store": store, "run_id": "r"}
    server.script = lambda seen: error(503) if results(seen) else using_a_tool(seen)
    with pytest.raises(ModelError):
        await solve(QUESTION, MajorityVote(population=3), **given)
    server.script = using_a_tool
    result = await solve(QUESTION, MajorityVote(population=3), **given)
    assert (result.votes, len(ran), result.usage.calls, len(server.delivered)) == ({"42": 3}, 3, 6, 6)


async def test_an_agents_record_is_read_by_the_kind(server, model):
    class Product(BaseModel):
        value: int

    server.script = lambda seen: calls("Product", value=42)
    agent = create_agent(model, [], response_format=ToolStrategy(Product))
    result = await solve(QUESTION, MajorityVote(population=2), model=agent, kind=Structured(Product))
    assert (result.parsed, result.usage.calls) == (Product(value=42), 2)


async def test_tools_beside_an_agent_are_refused(model, multiply):
    with pytest.raises(InputError, match="give `tools` to the agent"):
        await solve(QUESTION, model=create_agent(model, []), tools=[multiply])


async def test_an_agent_that_fails_abstains(server, model):
    def broken() -> str:
        """It fails."""
        raise RuntimeError("No such order.")

    server.script = lambda seen: calls("broken") if seen.number == 0 else r"\boxed{42}"
    result = await solve(QUESTION, MajorityVote(population=3), model=create_agent(model, [broken]))
    assert result.votes == {"42": 2} and "No such order." in " ".join(result.warnings)


@pytest.mark.parametrize("sync", [False, True])
async def test_a_model_that_the_fitness_calls_is_inside_the_budget(server, model, sync):
    async def checked(_, candidate):
        return len((await model.ainvoke(f"Check {candidate.text}")).text) / 1000

    fitness = (lambda _, c: len(model.invoke(f"Check {c.text}").text) / 1000) if sync else checked
    method = PopulationEvolve(population=2, early_stop=False, call_budget=7)
    result = await solve(QUESTION, method, model=model, fitness=fitness)
    assert (result.stop_reason, result.usage.calls, len(server.requests)) == ("call_budget", 7, 7)

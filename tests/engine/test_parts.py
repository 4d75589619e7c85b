"""The user's parts, in every place that uses them."""

import asyncio
import json
import operator
import runpy
import sqlite3
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from evothought import (
    AdaptiveVote,
    ChainOfThought,
    InputError,
    Kind,
    MajorityVote,
    ModelError,
    PopulationEvolve,
    Score,
    StoreError,
    Text,
    connect,
    open_runs,
    solve,
)
from evothought.evals.reading.questions import open_questions
from evothought.evals.running.evaluation import evaluate
from evothought.evals.running.plan import Arm
from evothought.evals.running.worker import Setup
from tests.support.commands import cli
from tests.support.parts import ONE_MODEL, WordEmbeddings, small, until
from tests.support.server import error, varied

QUESTION = "What is 6 × 7?"
LABELS = Path(__file__).parents[2] / "examples" / "labels.py"
Labels = runpy.run_path(LABELS)["Labels"]


def labelled(seen):
    if "Labels: …" not in seen.prompt:
        return varied(seen)
    return f"Idea {seen.seed}.\nLabels: {seen.rng.choice(['Bug, UI', 'ui,bug', '**ui**, BUG.'])}"


@pytest.mark.parametrize("name", ONE_MODEL)
async def test_a_new_kind_works_in_every_method(server, model, name):
    server.script = labelled
    result = await solve("Label it.", small(name), model=model, kind=Labels(), embeddings=WordEmbeddings())
    assert (result.answer, list(result.votes)) == ("bug, ui", ["bug, ui"])
    assert "boxed" not in server.prompts[0]


def test_a_new_kind_works_in_evals_forks_and_reports(server, tmp_path):
    server.script = labelled
    flags = ["--base-url", server.url, "--kind", f"{LABELS}:Labels", "--set", "population=3"]
    (file := tmp_path / "q.csv").write_text('question,answer\nOne.,"UI, bug"\nTwo.,bug\n')
    figures = json.loads(cli("eval", file, "--out", tmp_path / "out", "--json", *flags).out)["methods"]
    assert (figures["adaptive_vote"]["graded"], figures["adaptive_vote"]["correct"]) == (2, 1)
    assert cli("solve", "Label it.", "--run-id", "run", *flags).code == 0
    assert cli("runs", "fork", "run", "--edit", "g0.1=Labels: Docs", "--new-id", "fork").code == 0
    assert "bug, ui ×2, docs ×1" in cli("runs", "show", "fork").out
    assert "bug, ui" in cli("runs", "report", "run", "--out", "-").out


async def test_a_kind_is_stored_so_a_resume_needs_none_and_refuses_another(server, model, store):
    server.script = labelled
    async with open_runs(store, create=True) as runs:
        await runs.start("Label it.", "cot", model=model, kind=Labels(), run_id="r", stop_before=["sample"])
        with pytest.raises(InputError, match="the kind label_set, not text"):
            await runs.resume("r", kind=Text())
        assert (await runs.resume("r")).answer == "bug, ui"


async def test_a_kind_that_cannot_work_is_refused(model):
    with pytest.raises(InputError, match="must be `async def`"):
        type("Plain", (Kind,), {"read": lambda self, reply: reply.text})
    with pytest.raises(InputError, match="an instance of a kind"):
        await solve(QUESTION, model=model, kind=Text)
    assert "FILE.py:NAME" in cli("solve", QUESTION, "--kind", "poem", "--base-url", "http://127.0.0.1:1").err


async def test_async_functions_are_awaited(model):
    events = []

    async def extract(text):
        return "7"

    async def on_progress(event):
        events.append(event.kind)

    result = await solve(QUESTION, "cot", model=model, extract=extract, on_progress=on_progress)
    assert (result.answer, events) == ("7", ["phase_start", "call_end", "phase_end"])


async def test_a_reader_that_raises_costs_one_vote(server, model, store):
    server.script = lambda seen: str(seen.number)

    def extract(text):
        return sqlite3.connect(":memory:").execute("SELECT 5" if text != "0" else "SELEKT").fetchone()[0]

    result = await solve(QUESTION, MajorityVote(population=3), model=model, extract=extract, store=store)
    assert result.votes == {"5": 2}
    assert "Reading an answer raised OperationalError" in result.warnings[0]


async def test_checks_are_limited_and_end_with_the_time_budget(model):
    started = []

    async def endless(question, candidate):
        started.append(candidate.id)
        await asyncio.sleep(3600)

    result = await solve(QUESTION, MajorityVote(population=40, time_budget=4), model=model, fitness=endless)
    assert (result.stop_reason, len(started), result.usage.calls) == ("time_budget", 8, 40)


async def test_a_score_keeps_its_feedback(model):
    result = await solve(QUESTION, "cot", model=model, fitness=lambda *_: Score(0.5, feedback="Too short."))
    assert (result.candidates[0].fitness, result.candidates[0].feedback) == (0.5, "Too short.")


async def test_a_race_stops_when_its_fitness_passes(server, model):
    async def script(seen):
        await asyncio.sleep(3600 * (seen.number > 0))
        return "A poem."

    server.script = script
    result = await solve("A poem?", AdaptiveVote(), model=model, kind=Text(), fitness=lambda *_: True)
    assert (result.stop_reason, result.answer, result.usage.calls) == ("solved", "A poem.", 1)
    assert len(server.requests) <= 5


async def test_a_resumed_race_repeats_no_check(server, store):
    checked = []
    given = {"model": connect(server.url, retries=0), "store": store, "run_id": "r"}
    given["fitness"] = lambda _, candidate: checked.append(candidate.id) or 0
    server.script = lambda seen: varied(seen, [str(seen.number)]) if seen.number < 3 else error(503)
    with pytest.raises(ModelError):
        await solve(QUESTION, AdaptiveVote(population=8), **given)
    assert len(checked) == 3
    server.script = lambda seen: varied(seen, [str(seen.number)])
    result = await solve(QUESTION, AdaptiveVote(population=8), **given)
    assert sorted(checked) == sorted(c.id for c in result.candidates)


async def test_an_equivalence_is_used_by_every_reader(server, model, store, tmp_path):
    server.script = lambda seen: varied(seen, [["cat", "kitten", "feline", "dog", "dog"][seen.number % 5]])
    parts = {"equivalence": lambda a, b: (a == "dog") == (b == "dog")}
    method = MajorityVote(population=5)
    assert (await solve("Pet?", method, model=model, store=store, run_id="r", **parts)).answer == "cat"
    assert "cat ×3, dog ×2" in cli("runs", "show", "r").out

    (file := tmp_path / "q.csv").write_text("question,answer\nPet?,moggy\n")
    summary = await evaluate(
        open_questions(str(file)), {"m": Arm(method)}, tmp_path / "out", Setup(lambda _: (model, parts))
    )
    figures = summary.methods["m"]
    assert (figures.correct, figures.maj_at[5].value, figures.by_generation[0].accuracy.value) == (1, 1, 1)


async def test_a_judge_that_is_asked_nothing_is_reported(model):
    assert "cot asked it nothing" in (await solve(QUESTION, "cot", model=model, judge=model)).warnings[0]
    assert not (await solve(QUESTION, "self_refine", model=model, judge=model)).warnings


async def test_one_id_on_one_checkpointer_runs_once(server, model):
    server.script = lambda seen: asyncio.sleep(3600)
    given = {"model": model, "store": InMemorySaver(), "run_id": "r"}
    first = asyncio.create_task(solve(QUESTION, "cot", **given))
    await until(lambda: server.requests)
    with pytest.raises(StoreError, match="already running"):
        await solve(QUESTION, "cot", **given)
    first.cancel()
    await asyncio.wait([first])


@pytest.mark.parametrize("outage", ["stopped", 429, 503])
async def test_an_outage_leaves_a_run_unfinished_and_not_failed(server, store, outage):
    await solve(QUESTION, ChainOfThought(), model=(model := connect(server.url, retries=0)))
    server.script = lambda seen: error(outage)
    if outage == "stopped":
        server.stop()
    with pytest.raises(ModelError):
        await solve(QUESTION, PopulationEvolve(population=2), model=model, store=store)
    async with open_runs(store) as runs:
        assert [run.status for run in await runs.list()] == ["unfinished"]


async def test_a_failed_run_says_what_happened_until_it_is_resumed(server, model, store):
    server.script = lambda seen: error(400, "No such adapter.")
    with pytest.raises(ModelError):
        await solve(QUESTION, PopulationEvolve(population=2), model=model, store=store, run_id="r")
    said = cli("runs", "show", "r").out
    assert ", failed" in said and "400: No such adapter." in said
    server.script = varied
    async with open_runs(store) as runs:
        assert [run.status for run in await runs.list()] == ["failed"]
        run = await runs.resume("r")
    assert (run.status, run.error) == ("finished", None)


async def test_a_parent_that_appends_messages_takes_only_the_last(model):
    class Chat(TypedDict):
        messages: Annotated[list, operator.add]

    node = ChainOfThought().graph(model) | (lambda output: {"messages": output["messages"][-1:]})
    app = StateGraph(Chat).add_node("reason", node).add_edge(START, "reason").compile(InMemorySaver())
    thread = {"configurable": {"thread_id": "chat"}}
    states = [await app.ainvoke({"messages": [HumanMessage(f"{n}?")]}, thread) for n in range(4)]
    assert [len(state["messages"]) for state in states] == [2, 4, 6, 8]

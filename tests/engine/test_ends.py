"""A run whose first and last checkpoints are saved directly is the same as one that the graph made whole."""

from typing import ClassVar

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from evothought import ChainOfThought, Text, open_runs, solve
from evothought.state.stores.opening import open_store
from evothought.state.stores.store import thread
from tests.support.parts import small
from tests.support.postgres import postgres, postgres_server  # noqa: F401

TALK = [("system", "Be brief."), ("user", "2 + 2?"), ("assistant", "4"), ("user", "Twice that?")]
ONE_ID = [HumanMessage("Old?", id="a"), AIMessage("Yes."), HumanMessage("New?", id="a"), HumanMessage("So?")]


class Starts(BaseCallbackHandler):
    def __init__(self):
        self.inputs = {}

    def on_chain_start(self, serialized, inputs, *, name, **_):
        self.inputs[name] = inputs


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, store):
    return request.getfixturevalue("postgres") if request.param == "postgres" else store


async def traced(question, method, **how):
    async def work(_):
        return await solve(question, method, **how)

    await RunnableLambda(work).ainvoke(None, {"callbacks": [starts := Starts()]})
    return starts.inputs


async def stored(location, run_id):
    """How many checkpoints it has, and all that a reader is shown but ids and times."""
    async with open_store(location) as store, open_runs(location) as runs:
        count, run = len([each async for each in store.saver.alist(thread(run_id))]), await runs.show(run_id)
    steps = [
        (
            at.state.but(clock=at.state.clock.but(seconds=0)),
            (at.after, at.next, [message.content for message in at.conversation]),
            [call.but(seconds=0) for call in at.calls],
        )
        for at in run.checkpoints
    ]
    return count, (steps, run.result.but(run_id=None))


@pytest.mark.parametrize(
    ("name", "question", "fewer"), [("cot", "Why?", 2), ("population_evolve", TALK, 2), ("cot", ONE_ID, 0)]
)
async def test_a_reader_is_shown_the_same_run(model, location, name, question, fewer):
    await solve(question, small(name), model=model, store=location, run_id="direct")
    await traced(question, small(name), model=model, store=location, run_id="traced")
    (few, direct), (many, by_the_graph) = await stored(location, "direct"), await stored(location, "traced")
    assert direct == by_the_graph and many - few == fewer


async def test_a_result_that_cannot_be_made_fails_the_run_and_loses_no_call(server, model, location):
    class Fussy(Text):
        broken: ClassVar[bool] = True

        def parse(self, answer):
            if self.broken:
                raise ValueError("not today")

    with pytest.raises(ValueError, match="not today"):
        await solve("Why?", "cot", model=model, store=location, run_id="r", kind=Fussy())
    async with open_runs(location) as runs:
        (run,) = await runs.list()
    assert (run.status, run.error, run.next) == ("failed", "not today", ("finish",))
    Fussy.broken = False
    assert (await solve("Why?", "cot", model=model, store=location, run_id="r", kind=Fussy())).answer
    assert len(server.prompts) == 1


async def test_a_tracer_sees_the_question_and_every_node(model, store):
    inputs = await traced("Why?", "cot", model=model, store=store)
    assert inputs["cot"]["question"] == "Why?" and {"start", "sample", "finish"} <= inputs.keys()


async def test_an_app_s_checkpointer_gets_every_checkpoint(model):
    await solve("Why?", "cot", model=model, store=(saver := InMemorySaver()), run_id="r")
    assert [saved.metadata["step"] for saved in saver.list(thread("r"))] == [3, 2, 1, 0, -1]


async def test_langgraph_s_own_saver_replays_it_and_takes_a_second_question(server, model, store):
    result = await solve("Why?", "cot", model=model, store=store, run_id="r")
    async with AsyncSqliteSaver.from_conn_string(str(store)) as saver:
        graph = ChainOfThought().graph(model, checkpointer=saver)
        history = [state async for state in graph.aget_state_history(thread("r"))]
        assert [state.next for state in history] == [(), ("finish",), ("sample",)]
        assert (await graph.ainvoke(None, history[-1].config))["result"].solution == result.solution
        assert (await graph.ainvoke({"question": "How?"}, thread("r")))["result"].usage.calls == 1
    assert server.prompts[-1].startswith("How?")


async def test_a_run_inside_an_app_s_node_keeps_to_its_own_store(model, store):
    async def node(state):
        return {"messages": [(await solve("Why?", "cot", model=model, store=store, run_id="r")).solution]}

    app = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(saver := InMemorySaver())
    said = await app.ainvoke({"messages": []}, thread("app"))
    async with open_runs(store) as runs:
        assert (await runs.show("r")).result.solution == said["messages"][-1].content
    assert {saved.config["configurable"]["thread_id"] for saved in saver.list(None)} == {"app"}

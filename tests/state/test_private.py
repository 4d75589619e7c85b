"""Each private part of another library that we lean on, seen on that library alone."""

import gc
from contextvars import ContextVar
from typing import TypedDict

import pytest
from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel, FakeMessagesListChatModel
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from evothought.state import private

THREAD = {"configurable": {"thread_id": "t"}}


class Count(TypedDict):
    n: int


async def test_what_langgraph_gives_a_node_and_saves_of_it():
    saver, seen = InMemorySaver(), {}

    @task
    async def work():
        return {"kept": 1}

    async def node(state, config):
        seen.update(place=private.running_from(config), saver=config["configurable"][private.CHECKPOINTER])
        await work()
        raise ValueError("it's broken")

    graph = StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile(saver)
    with pytest.raises(ValueError) as raised:
        await graph.ainvoke({"messages": []}, THREAD)
    head = await saver.aget_tuple(THREAD)
    assert seen == {"place": head.config, "saver": saver}
    assert private.due_nodes(head) == ("node",)
    assert private.saved_errors(head) == [("ValueError", "it's broken")]
    assert (private.RETURNED, {"kept": 1}) in [write[1:] for write in head.pending_writes]
    assert all(private.is_bookkeeping(channel) for _, channel, _ in head.pending_writes)
    assert raised.value.__notes__[0].startswith(private.TASK_NOTE)


async def test_a_checkpoint_that_we_make_is_the_one_that_langgraph_makes():
    saver = InMemorySaver()
    saver.get_next_version = lambda current, _: (current or 0) + 1
    builder = StateGraph(Count).add_node("a", lambda _: {"n": 1}).add_node("b", lambda _: {"n": 2})
    graph = builder.add_edge(START, "a").add_edge("a", "b").compile(saver)
    assert await private.without_node(graph, "b").ainvoke({"n": 0}, THREAD) == {"n": 1}
    head = await saver.aget_tuple(THREAD)
    assert private.due_nodes(head) == ("b",)
    ours, changed = private.next_checkpoint(saver, head, {"n": 2}, ())
    await graph.ainvoke(None, THREAD)
    theirs = (await saver.aget_tuple(THREAD)).checkpoint
    del theirs["versions_seen"]["__interrupt__"]  # It notes the resume.
    assert ours | {"id": "", "ts": ""} == theirs | {"id": "", "ts": ""}
    assert head.checkpoint["id"] < ours["id"] < theirs["id"] and set(changed) == {"n", "branch:to:b"}


async def lightened_work():
    return get_config()["metadata"]["langgraph_node"]


lightened_task = task(lightened_work)
private.lighten_task(lightened_work)


def two_nodes(seen, *, lightened):
    own = ContextVar("own", default="unset")

    async def node(state):
        seen.append((own.get(), get_config().get("run_name"), await lightened_task()))
        own.set("set")
        return {"n": state["n"] + 1}

    builder = StateGraph(Count).add_node("a", node).add_node("b", node)
    graph = builder.add_edge(START, "a").add_edge("a", "b").compile()
    for name in "ab" if lightened else "":
        private.lighten_node(graph, name)
    return graph


async def test_a_lightened_node_sees_what_a_plain_one_sees():
    plain, light = [], []
    assert await two_nodes(plain, lightened=False).ainvoke({"n": 0}) == {"n": 2}
    assert await two_nodes(light, lightened=True).ainvoke({"n": 0}) == {"n": 2}
    assert light == plain == [("unset", None, "lightened_work")] * 2


async def test_lightened_nodes_and_tasks_start_a_traced_run_only_for_a_listener(monkeypatch):
    names, start = [], AsyncCallbackManager.on_chain_start

    async def noting(self, *arguments, **named):
        names.append(named["name"])
        return await start(self, *arguments, **named)

    monkeypatch.setattr(AsyncCallbackManager, "on_chain_start", noting)
    graph = two_nodes([], lightened=True)
    await graph.ainvoke({"n": 0})
    assert names == ["LangGraph"]
    names.clear()
    await graph.ainvoke({"n": 0}, {"callbacks": [BaseCallbackHandler()]})
    assert names == ["LangGraph", "a", "lightened_work", "b", "lightened_work"]


async def test_langgraph_s_loop_is_freed_once_it_is_untied():
    loops = []

    async def node(state, config):
        loops.append(private.loop_of(config))

    graph = StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile(InMemorySaver())
    gc.disable()
    try:
        await graph.ainvoke({"messages": []}, THREAD)
        private.untie(loops[0])
        assert loops[0]() is None
    finally:
        gc.enable()


def test_a_subclass_of_a_compiled_graph_survives_copying():
    class Ours(CompiledStateGraph):
        pass

    graph = StateGraph(MessagesState).add_node("node", lambda _: {}).add_edge(START, "node").compile()
    assert type(private.as_subclass(graph, Ours).with_config(tags=["x"])) is Ours


def test_which_models_stream():
    assert private.can_stream(FakeListChatModel(responses=["a"]))
    assert not private.can_stream(FakeMessagesListChatModel(responses=[]))


def test_langchain_openai_s_request_and_result():
    model = ChatOpenAI(model="m", api_key="unused")
    assert private.openai_fields(model, seed=1) == {"model": "m", "seed": 1, "stream": False}
    reply = {"choices": [{"message": {"role": "assistant", "content": "Ho"}}]}
    assert private.openai_result(model, reply).generations[0].text == "Ho"


def test_the_openai_sdk_s_parser_takes_events_in_any_pieces():
    stream = ": ping\r\n\r\nevent: error\r\ndata: é\r\ndata:b\r\n\r\ndata: c\n\n".encode()
    parse = private.event_parser()
    assert [event for byte in stream for event in parse(bytes([byte]))] == [("error", "é\nb"), (None, "c")]

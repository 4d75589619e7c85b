"""What a run does when nothing is said: its method, its kind, and what it makes of a fitness."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from evothought import (
    AdaptiveVote,
    Code,
    InputError,
    MajorityVote,
    ModelError,
    PopulationEvolve,
    Score,
    Text,
    open_runs,
    solve,
)
from tests.support.commands import cli
from tests.support.server import Reply, varied

QUESTION = "What is 6 × 7?"
APOLOGIES = ["We are sorry for the delay to your order.", "We are so sorry for the delay.", "Oops, our bad."]


async def test_the_default_is_a_race(server, model):
    server.script = lambda seen: varied(seen, ["42"])
    result = await solve(QUESTION, model=model)
    assert (result.method, result.answer) == ("adaptive_vote", "42") and len(server.requests) <= 5


async def test_with_a_fitness_or_tests_it_evolves(server, model):
    assert (await solve(QUESTION, model=model, fitness=lambda *_: 1)).method == "population_evolve"
    server.script = lambda seen: "```python\ndef f():\n    return 1\n```"
    assert (
        await solve("Write f.", model=model, kind=Code(["assert f() == 1"]))
    ).method == "population_evolve"


def test_the_command_line_has_the_same_defaults(server):
    assert "adaptive_vote" in cli("solve", QUESTION, "--base-url", server.url).out
    assert (
        "population_evolve" in cli("solve", QUESTION, "--base-url", server.url, "--set", "generations=1").out
    )


async def test_a_stored_run_keeps_its_method_and_settings(server, model, store):
    async with open_runs(store, create=True) as runs:
        for name in "ab":
            method = PopulationEvolve(population=3, generations=1, early_stop=False)
            await runs.start(QUESTION, method, model=model, run_id=name, stop_before=["evolve"])
    result = await solve(QUESTION, model=model, store=store, run_id="a")
    assert (result.method, result.usage.calls, len(server.requests)) == ("population_evolve", 6, 9)


def test_it_does_on_the_command_line_too(server):
    given = ("solve", QUESTION, "--base-url", server.url, "--run-id", "r")
    cli(*given, "--method", "majority_vote", "--set", "population=3", "--stop-before", "vote")
    assert "majority_vote" in cli(*given).out and len(server.requests) == 3


@pytest.mark.parametrize(
    "method", [None, AdaptiveVote(rule="adaptive_consistency"), MajorityVote(population=6)]
)
async def test_a_question_with_no_short_answer_gets_the_best_reply_in_a_few_calls(server, model, method):
    server.script = lambda seen: APOLOGIES[2 if seen.number == 0 else seen.number % 2]
    result = await solve("Write an apology to a customer.", method, model=model)
    assert result.answer == result.solution and result.answer in APOLOGIES[:2]
    assert result.stop_reason == "best_reply" and len(server.requests) <= 8


@pytest.mark.parametrize("method", [None, MajorityVote(population=6)])
@pytest.mark.parametrize("bare", [0, 2])
async def test_sentences_that_a_model_boxes_as_told_are_prose_too(server, model, method, bare):
    def script(seen):
        word = ["sincerely", "truly", "deeply", "humbly", "do", "must", "really", "again"][seen.number % 8]
        sentence = f"I {word} apologize for the delay in your parcel and for the trouble caused."
        return "Our apologies. It will be there soon." if seen.number < bare else f"So: \\boxed{{{sentence}}}"

    server.script = script
    result = await solve("Write an apology to a customer.", method, model=model)
    assert result.stop_reason == "best_reply" and len(server.requests) <= 8
    assert result.answer.startswith("I ") and "boxed" not in result.answer and result.confidence > 0


@pytest.mark.parametrize(
    "sentence", ["非常抱歉您的包裹延误了{}天，给您带来了不便", "お荷物が{}日遅れてしまい申し訳ございません。"]
)
async def test_so_are_those_of_a_language_without_spaces(server, model, sentence):
    server.script = lambda seen: f"\\boxed{{{sentence.format(seen.number)}}}"
    result = await solve("Write an apology to a customer.", model=model)
    assert result.stop_reason == "best_reply" and len(server.requests) <= 8


@pytest.mark.parametrize(
    "answers",
    [
        [f"中华人民共和国全国人民代表大会{last}" for last in ("常务委员会", "主席团", "秘书处")],
        ["It was the best of times and it was the worst of times"] * 2
        + ["It was a dark and a very stormy night"],
        [f"ant bee cat dog eel fox gnu hen {last}" for last in ("ibis", "jay", "koi")],
    ],
)
async def test_a_long_answer_that_agrees_or_is_no_sentence_is_still_voted_on(server, model, answers):
    server.script = lambda seen: f"Try {seen.number}: \\boxed{{{answers[seen.number]}}}"
    result = await solve(QUESTION, MajorityVote(population=3), model=model)
    assert result.stop_reason == "completed" and result.votes[result.answer] == answers.count(answers[0])


async def test_a_lone_reply_among_cut_off_ones_is_not_the_best_reply(server, model):
    server.script = lambda seen: Reply("So far", "length") if seen.number else "I give up."
    assert (await solve(QUESTION, MajorityVote(population=4), model=model)).answer is None


@pytest.mark.parametrize("method", [None, AdaptiveVote(population=8)])
async def test_a_fitness_that_scores_nothing_stops_the_run_and_loses_no_call(server, model, store, method):
    given = {"model": model, "store": store, "run_id": "r"}
    with pytest.raises(InputError, match=r"scored nothing.*NameError.*misspelt"):
        await solve(QUESTION, method, fitness=lambda *_: misspelt, **given)  # noqa: F821
    paid = len(server.requests)
    assert paid <= 16
    result = await solve(QUESTION, method, fitness=lambda _, c: c.answer == "42", **given)
    assert (result.answer, result.stop_reason, len(server.requests)) == ("42", "solved", paid)


@pytest.mark.parametrize(("settings", "ending"), [({}, "completed"), ({"pass_score": 1}, "solved")])
async def test_a_score_above_one_passes_only_a_mark_that_was_given(server, model, settings, ending):
    method = PopulationEvolve(population=4, generations=2, **settings)
    scores = {"41": 1, "42": 2.6, "43": 1.5}
    result = await solve(QUESTION, method, model=model, fitness=lambda _, c: scores[c.answer])
    assert (result.answer, result.stop_reason) == ("42", ending)
    assert (result.generations, result.confidence > 0.9) == ((2, False) if not settings else (0, True))


async def test_several_objectives_are_kept_and_the_first_ranks(model):
    def fitness(_, candidate):
        return Score({"small": 42 - int(candidate.answer), "large": int(candidate.answer)})

    result = await solve(
        QUESTION, PopulationEvolve(population=8, generations=1), model=model, fitness=fitness
    )
    assert (result.winner.objectives, result.stop_reason) == ({"small": 1, "large": 41}, "completed")


@pytest.mark.parametrize("failure", [ModelError, RuntimeError])
async def test_a_reply_that_the_fitness_fails_on_is_not_the_worst(server, model, failure):
    def reward(_, candidate):
        if len(candidate.text) > 50:
            raise failure("Raise the batch size.")
        return 0.2

    server.script = lambda seen: f"{'Think. ' * 20}{seen.seed} \\boxed{{42}}" if seen.number else r"\boxed{7}"
    result = await solve(QUESTION, MajorityVote(population=5), model=model, fitness=reward)
    assert result.answer == "42" and "Raise the batch size." in " ".join(result.warnings)


async def test_prose_that_a_reward_model_fails_on_beats_what_it_scores_low(server, model):
    def reward(_, candidate):
        if "delay" in candidate.text:
            raise ModelError("It is too long.")
        return 0.1

    server.script = lambda seen: APOLOGIES[2] if seen.number == 0 else f"{APOLOGIES[0]} Ticket {seen.seed}."
    result = await solve("Apologise.", MajorityVote(population=4), model=model, kind=Text(), fitness=reward)
    assert "delay" in result.answer


async def test_a_program_that_breaks_the_fitness_loses_to_one_that_it_scores(server, model):
    server.script = lambda seen: f"\\boxed{{{seen.number}}}"
    fitness = lambda _, c: 0.3 / (c.answer == "2")  # noqa: E731
    assert (await solve(QUESTION, MajorityVote(population=4), model=model, fitness=fitness)).answer == "2"


async def test_a_question_left_over_in_a_parent_graph_is_named(server, model):
    class State(MessagesState):
        question: str

    builder = StateGraph(State).add_node("think", MajorityVote(population=2).graph(model))
    app, thread = (
        builder.add_edge(START, "think").compile(InMemorySaver()),
        {"configurable": {"thread_id": "t"}},
    )
    await app.ainvoke({"question": QUESTION}, thread)
    with pytest.raises(
        InputError, match=r"`question` is 'What is 6 × 7\?', and `messages` ends with another"
    ):
        await app.ainvoke({"messages": ["And 8 × 9?"]}, thread)
    assert len(server.requests) == 2

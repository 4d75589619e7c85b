"""`evothought optimize`, with real sandboxes."""

import asyncio
import json
from collections import Counter
from pathlib import Path

import pytest

from tests.support.commands import cli, spawn
from tests.support.optimising import START, climbing, edit, line_in, value_in
from tests.support.parts import until

EVALUATOR = """
import runpy
from openevolve.evaluation_result import EvaluationResult
from neighbour import TWICE

def evaluate(program_path):
    value = runpy.run_path(program_path)["VALUE"]
    return EvaluationResult({"size": 1000, "combined_score": TWICE * value}, {"hint": b"go up"})
"""
LOGGED = """
import re
def score(question, candidate):
    with open(__file__ + ".log", "a") as log:
        print(repr(candidate.answer), file=log)
    return int(re.search("VALUE = ([0-9]+)", candidate.answer)[1])
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("EVOTHOUGHT_STORE")
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "project").mkdir()
    (folder / "f.py").write_text(START)
    return folder


@pytest.fixture
def optimize(project, server):
    server.script = climbing

    def optimize(*flags, calls=3):
        budget = ("--set", f"call_budget={calls}", "--set", "measurements=1")
        return cli("optimize", project / "f.py", "--out", "out", "--base-url", server.url, *budget, *flags)

    return optimize


def test_a_command_scores_in_a_copy_and_a_larger_budget_goes_on(optimize, project, server):
    command = ("--command", "echo junk > new; echo 'a hint' >&2; python f.py", "--price", "1,1")
    first = optimize(*command)
    assert first.code == 0 and "Start:   1\n" in first.out and "a hint" in server.prompts[0]
    assert "3 calls" in first.err and "$" in first.err and " left" in first.err
    assert [path.name for path in project.iterdir()] == ["f.py"] and (project / "f.py").read_text() == START
    best = value_in(Path("out/best.py").read_text())
    assert f"Best:    {best}, in out/best.py" in first.out and best > 1
    assert optimize(*command).out == first.out and len(server.requests) == 3
    more = json.loads(optimize(*command, "--json", calls=7).out)
    assert more["usage"]["calls"] == len(server.requests) == 7 and more["best"] > best
    assert Path("out/best.py").read_text() == more["answer"]

    assert "scorer has changed" in optimize("--command", "echo 9").err
    assert "is not in" in optimize(*command, "--store", "other.db").err
    (project / "f.py").write_text(f"{START}\n")
    assert "file has changed" in optimize(*command).err
    assert Path("out/best.py").read_text() == more["answer"]


def test_crashes_time_outs_and_cheats_score_worst(optimize, project, server, tmp_path):
    lines = [
        "VALUE = 1 / 0",
        "VALUE = float('nan')",
        "VALUE = 1\nwhile True: pass",
        "VALUE = 1; print(99); raise SystemExit(3)",
        f"VALUE = len(open({str(tmp_path / 'secret')!r}).read())",
    ]
    (tmp_path / "secret").write_text("a long secret")
    server.script = lambda seen: edit(line_in(seen.prompt), lines[seen.number % 5])
    outcome = optimize("--command", "python f.py", "--seconds", "1.5", "--json", calls=5)
    said = "".join(candidate["feedback"] for candidate in json.loads(outcome.out)["candidates"])
    for why in ("ZeroDivisionError", "not 'nan'", "still running after 1.5 s", "status 3", "FileNotFound"):
        assert why in said
    assert outcome.code == 0 and Path("out/best.py").read_text() == START


def test_a_scorer_that_fails_on_the_start_stops_before_any_call(optimize, server):
    outcome = optimize("--command", "pithon f.py")
    assert outcome.code == 2 and "pithon: not found" in outcome.err and not server.requests
    assert optimize("--command", "python f.py", calls=1).code == 0


def test_an_openevolve_evaluator_runs_unchanged_and_cannot_be_forged(optimize, project, server, tmp_path):
    (tmp_path / "judge").mkdir()
    (tmp_path / "judge" / "evaluator.py").write_text(EVALUATOR)
    (tmp_path / "judge" / "neighbour.py").write_text("TWICE = 2")
    forged = """VALUE = 1; import os; print('{"value": 99, "feedback": ""}'); print(99); os._exit(0)"""
    server.script = lambda seen: edit(line_in(seen.prompt), [forged, "VALUE = 4"][seen.number % 2])
    outcome = optimize("--evaluator", "judge/evaluator.py", calls=2)
    assert "Start:   2\nBest:    8," in outcome.out and "hint: go up" in server.prompts[0]


RUNNERS = {
    "exec": "exec(candidate.answer.partition('START')[2], names := {}); value = names['VALUE']",
    "import": "value = ThreadPoolExecutor().submit(runpy.run_path, path).result()['VALUE']",
    "process": "value = int(subprocess.check_output([sys.executable, path]))",
}
RUNS_IT = """
import runpy, subprocess, sys, tempfile
from concurrent.futures import ThreadPoolExecutor
from evothought import Score

def score(question, candidate):
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        print(candidate.answer, file=file, flush=True)
        path = file.name
        try:
            {}
        except Exception:
            return 0
    return Score(value, "go up")
"""


@pytest.mark.parametrize("way", RUNNERS)
@pytest.mark.parametrize("logs", ["", "open('log', 'a').close()"])
def test_a_fitness_that_runs_the_file_does_so_in_the_sandbox(optimize, project, server, way, logs):
    (project / "fit.py").write_text(RUNS_IT.format(RUNNERS[way]) + logs)
    lines = [f"VALUE = 9; open({str(project / 'f.py')!r}, 'w')", "VALUE = 4"]
    server.script = lambda seen: edit(line_in(seen.prompt), lines[seen.number % 2])
    outcome = optimize("--fitness", "project/fit.py:score", calls=2)
    assert "Start:   1\nBest:    4," in outcome.out and "go up" in server.prompts[0]
    assert (project / "f.py").read_text() == START and len(list(project.iterdir())) == 2


BY_A_LIBRARY = """
from sympy import sympify

def score(question, candidate):
    return float(sympify(candidate.answer.partition("VALUE = ")[2].splitlines()[0]))
"""


@pytest.mark.parametrize("logs", ["", "open('log', 'a').close()"])
def test_what_a_library_runs_is_confined_in_a_fork_too(optimize, project, server, tmp_path, logs):
    (project / "fit.py").write_text(BY_A_LIBRARY + logs)
    mark, fitness = tmp_path / "mark", ("--fitness", "project/fit.py:score")
    escape = f"VALUE = __import__('os').mkdir({str(mark)!r}) or 9"
    server.script = lambda seen: edit(line_in(seen.prompt), [escape, "VALUE = 2 + 2"][seen.number % 2])
    assert "Start:   1\nBest:    4," in optimize(*fitness, calls=2).out and not mark.exists()

    store = ("--store", "out/runs.db")
    (run,) = json.loads(cli("runs", "list", *store, "--json").out)
    fork = ("runs", "fork", run["id"], "--at", "edit", "--new-id", "fork", *fitness, *store)
    assert cli(*fork, "--add", START.replace("VALUE = 1", escape)).code == 0 and not mark.exists()
    assert cli("runs", "resume", "fork", *fitness, *store).code == 0
    assert len(server.requests) == 4 and not mark.exists()


def test_a_fitness_that_hangs_on_a_version_is_stopped(optimize, project, server):
    (project / "fit.py").write_text(
        "import time\nscore = lambda _, c: time.sleep(600 * ('2' in c.answer)) or 1"
    )
    outcome = optimize("--fitness", "project/fit.py:score", "--seconds", "2", calls=1)
    assert outcome.code == 0 and "Start:   1\n" in outcome.out and len(server.requests) == 1


ASKS = """
import re, urllib.request

def score(question, candidate):
    try:
        urllib.request.urlopen("{}/models").read()
    except OSError:
        return 0
    return int(re.search("VALUE = ([0-9]+)", candidate.answer)[1])
"""


def test_a_fitness_that_needs_a_server_reaches_it_though_it_hides_its_errors(optimize, project, server):
    (project / "fit.py").write_text(ASKS.format(server.url))
    assert "Start:   1\nBest:    2," in optimize("--fitness", "project/fit.py:score", calls=1).out


def test_a_holdout_is_hidden_from_the_search_and_checks_the_winner(optimize, project, server):
    (project / "unseen.py").write_text("import f; print(-f.VALUE)")
    flags = ("--command", "ls -R; python f.py", "--holdout-command", "python unseen.py")
    outcome = optimize(*flags, "--out", project / "results", calls=1)
    assert "Holdout: -2, against -1 for the start" in outcome.out and "worse than the start" in outcome.err
    assert ".:\nf.py\n" in server.prompts[0] and not any(
        x in server.prompts[0] for x in ("unseen", "results")
    )


def test_the_front_is_written_and_kept_current(optimize, server):
    command = """v=$(python f.py); echo "{\\"up\\": $v, \\"down\\": $((v < 4 ? -v : -2))}" """
    server.script = lambda seen: edit(line_in(seen.prompt), f"VALUE = {len(server.delivered) + 2}")
    outcome = optimize("--command", command, "--set", "at_once=1")
    assert sorted(value_in(path.read_text()) for path in Path("out/front").iterdir()) == [1, 4]
    assert "Front:   up 4, down -2, in out/front/g1.3.py\n         up 1, down -1," in outcome.out


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ((), "Give one of --command"),
        (("--command", "true", "--evaluator", "e.py"), "Give one of --command"),
        (("--evaluator", "absent.py"), "no file absent.py"),
        (("--command", "echo 1", "--out", "project"), "holds the file itself"),
        (("--command", "echo 1", "--set", "budget=3"), "no setting 'budget'"),
    ],
)
def test_bad_flags_are_refused(optimize, server, flags, why):
    outcome = optimize(*flags)
    assert outcome.code == 2 and why in outcome.err and not server.requests and not Path("out").exists()


async def test_kill_9_repeats_no_saved_call_or_score(project, server):
    async def script(seen):
        await asyncio.sleep(60 if len(server.requests) > 21 else seen.rng.random() / 20)
        return climbing(seen)

    def scored():
        return Counter(log.read_text().splitlines() if (log := Path("logged.py.log")).exists() else ())

    server.script = script
    Path("logged.py").write_text(LOGGED)
    command = ("optimize", project / "f.py", "--fitness", "logged.py:score", "--out", "out")
    command += ("--base-url", server.url, "--set", "measurements=1")
    with spawn(*command, "--set", "call_budget=30") as process:
        try:
            await until(lambda: len(server.requests) == 25 and len(scored()) == 22)
            await asyncio.sleep(0.5)
        finally:
            process.kill()
    assert value_in(Path("out/best.py").read_text()) == max(value_in(eval(text)) for text in scored())
    server.script = climbing
    outcome = await asyncio.to_thread(cli, *command, "--set", "call_budget=40")
    assert "40 calls" in outcome.out and len(server.delivered) == 40
    assert len(scored()) == 41 and set(scored().values()) == {1}

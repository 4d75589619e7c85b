import json

import pytest

from evothought.evals.running.experiment import experiment_names, load_experiment
from tests.support.commands import cli
from tests.support.evaluating import rows_in, write_questions
from tests.support.parts import WordEmbeddings
from tests.support.server import varied

QWEN = "Qwen/Qwen3-4B-Thinking-2507"


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    for module in ("nodes.multi_objective", "graphs.eot"):
        monkeypatch.setattr(f"evothought.{module}.SentenceEmbeddings", WordEmbeddings)
    file = write_questions(tmp_path / "sums.jsonl", 3, first=21)

    def run(name, *flags, benchmarks=1, code=0):
        chosen = [
            f"--benchmark={each}={file}" for each in list(load_experiment(name).benchmarks)[:benchmarks]
        ]
        outcome = cli(
            "experiment", name, "--out", tmp_path / "out", "--base-url", server.url, *chosen, *flags
        )
        assert outcome.code == code, outcome.err
        return outcome

    return run


def test_every_table_and_figure_has_its_file():
    eot = ["eot-figure-3", "eot-table-1", "eot-table-2", "eot-table-3"]
    evolve = [*(f"pe-figure-{n}" for n in range(2, 6)), "pe-table-1", "pe-table-2"]
    assert [line.split()[0] for line in cli("experiment").out.splitlines()] == ["adaptive", *eot, *evolve]


@pytest.mark.parametrize("name", experiment_names())
def test_each_experiment_runs_scaled_down(run, tmp_path, name):
    experiment = load_experiment(name)
    experiment.arms({}, None, small=False)
    outcome = run(name, "--small", "--limit", 1)
    comparison = json.loads((tmp_path / "out/comparison.json").read_text())
    assert "do not compare" in outcome.out
    assert {row["method"] for row in comparison["figures"]} == set(experiment.methods)
    assert all(row["measured"] is not None or "@" in row["figure"] for row in comparison["figures"])
    shown = sum(len(row["published"]) for row in comparison["figures"])
    assert shown == sum(len(figures) for model in experiment.published.values() for figures in model.values())
    assert (tmp_path / "out" / next(iter(experiment.benchmarks)) / "report.html").exists()


def test_the_published_figure_stands_beside_the_measured_one(run, server):
    server.models, server.script = [QWEN], lambda seen: varied(seen, ["42"])
    lines = [line.split() for line in run("pe-table-1", "--small", benchmarks=2).out.splitlines()]
    assert [line for line in lines if line[:1] == ["population_evolve"]] == [
        ["population_evolve", "accuracy", "50.00", "9.5–90.5", published] for published in ("64.17", "90.00")
    ]
    assert ["majority_vote", "pass@16", "–", "76.61"] in lines


def test_table_3_makes_12_answers_with_the_papers_calls(run, tmp_path):
    figures = json.loads(run("eot-table-3", "--limit", 1, "--json").out)["figures"]
    calls = {
        row["method"]: row["measured"] - row["published"]["*"] for row in figures if row["figure"] == "calls"
    }
    assert calls == {"tot": 0, "mctsr": 0, "eot": 1}
    assert [len(row["candidates"]) for row in rows_in(tmp_path / "out/mathvista")] == [12, 12, 12]


def test_an_estimate_needs_no_server_and_no_download():
    estimate = json.loads(cli("experiment", "pe-table-1", "--estimate", "--json", "--reply-tokens", 10).out)
    calls = {"majority_vote": 64, "dser": 16 * 65, "genselect": 4 * 48, "population_evolve": 4 * 17 * 16}
    assert {label: usage["calls"] / 120 for label, usage in estimate["methods"].items()} == calls
    assert estimate["total"]["completion_tokens"] == 10 * estimate["total"]["calls"]


def test_an_estimate_matches_the_run(run, server):
    server.script = lambda seen: f"{'word' * 200} \\boxed{{{seen.seed}}}"
    estimate = json.loads(run("pe-figure-5", "--small", "--estimate", "--json", "--reply-tokens", 205).out)[
        "total"
    ]
    assert not server.requests
    run("pe-figure-5", "--small")
    assert estimate["calls"] == len(server.requests)
    assert estimate["prompt_tokens"] == pytest.approx(
        sum(s.usage["prompt_tokens"] for s in server.requests), rel=0.2
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("exact = ", "Cannot read the experiment"),
        ("figures = ['pass@0']\n[methods.cot]", "figures"),
        ("[methods.cot]\npopulation = 3", "cot has no setting 'population'"),
        ("[methods.cot]\n[published.m]\ncot.accuracy = [1, 2]", "a value a benchmark"),
        ("[methods.'../x']\nmethod = 'cot'", "The label"),
    ],
)
def test_a_bad_experiment_file_is_refused(tmp_path, text, said):
    (tmp_path / "mine.toml").write_text(f"title = 'Mine'\nbenchmarks.sums = 3\n{text}")
    outcome = cli("experiment", tmp_path / "mine.toml", "--estimate")
    assert (outcome.code, said in outcome.err) == (2, True)


def drawn(server, tmp_path, file, draw, count):
    (mine := tmp_path / "mine.toml").write_text(
        f"title = 'Mine'\nbenchmarks.sums = {count}\ndraw = {{ {draw} }}\n[methods.cot]"
    )
    out = tmp_path / f"out-{len(list(tmp_path.iterdir()))}"
    outcome = cli("experiment", mine, f"--benchmark=sums={file}", "--out", out, "--base-url", server.url)
    return {row["id"] for row in rows_in(out / "sums")} if outcome.code == 0 else outcome.err


def test_a_draw_depends_on_its_seed_and_not_on_the_order_of_the_file(server, tmp_path):
    rows = [f"{json.dumps({'id': f'q{n}', 'question': f'{n} + {n}?', 'answer': 2 * n})}\n" for n in range(40)]
    (file := tmp_path / "sums.jsonl").write_text("".join(rows))
    (turned := tmp_path / "turned.jsonl").write_text("".join(reversed(rows)))
    five = drawn(server, tmp_path, file, "seed = 1", 5)
    assert len(five) == 5
    assert five == drawn(server, tmp_path, turned, "seed = 1", 5)
    assert five != drawn(server, tmp_path, file, "seed = 2", 5)


def test_a_draw_leaves_out_the_pilots_questions(server, tmp_path):
    file = write_questions(tmp_path / "sums.jsonl", 8)
    pilot = drawn(server, tmp_path, file, "seed = 1", 3)
    rest = drawn(server, tmp_path, file, "seed = 1, skip = 3", 5)
    assert (len(pilot), len(rest), len(pilot | rest)) == (3, 5, 8)
    assert "beyond the 8 that the draw skips" in drawn(server, tmp_path, file, "seed = 1, skip = 8", 5)

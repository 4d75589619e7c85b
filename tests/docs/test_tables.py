"""The tables of the real-model experiments are those that their kept outcomes give."""

import pytest

from benchmarks.evolving.tables import HERE, read, table
from benchmarks.optimizing import experiment as optimizing
from benchmarks.programs import tables as programs
from evothought.evals.running.experiment import load_experiment

TABLES = dict.fromkeys(sorted(HERE.glob("*.toml")), table) | {
    programs.FILE.with_suffix(".toml"): programs.table
}
PAGE = (HERE.parents[1] / "docs/performance.md").read_text()


@pytest.mark.parametrize("file", TABLES, ids=[f"{file.parent.name}/{file.stem}" for file in TABLES])
def test_a_table_is_recomputed_from_an_outcome_for_each_question_and_method(file):
    experiment, outcomes = load_experiment(str(file)), read(file.with_suffix(".csv"))
    (count,) = experiment.benchmarks.values()

    assert {name: len(own) for name, own in outcomes.items()} == dict.fromkeys(experiment.methods, count)
    assert "\n".join(TABLES[file](outcomes)) in PAGE


def test_so_is_that_of_optimize():
    assert optimizing.table(optimizing.HERE, optimizing.TOKENS) in PAGE

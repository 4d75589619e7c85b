"""The tables of the real-model experiments are those that their kept outcomes give."""

import pytest

from benchmarks.evolving.tables import HERE, read, table
from evothought.evals.running.experiment import load_experiment

FILES = sorted(HERE.glob("*.toml"))


@pytest.mark.parametrize("file", FILES, ids=[file.stem for file in FILES])
def test_a_table_is_recomputed_from_an_outcome_for_each_question_and_method(file):
    experiment, outcomes = load_experiment(str(file)), read(file.with_suffix(".csv"))
    (count,) = experiment.benchmarks.values()

    assert {name: len(own) for name, own in outcomes.items()} == dict.fromkeys(experiment.methods, count)
    assert "\n".join(table(outcomes)) in (HERE.parents[1] / "docs/performance.md").read_text()

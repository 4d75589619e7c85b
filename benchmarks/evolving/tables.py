"""The tables of the experiments in this folder, from each question's outcome.

python -m benchmarks.evolving.tables mbpp                     # from mbpp.csv
python -m benchmarks.evolving.tables mbpp --keep OUT/mbpp     # first rewrite that from an eval's folder

Each method is set against one sample, and against the cheapest vote or resampling that spent as many tokens,
or the costliest if none did.
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from evothought.evals.running.saved import SavedEval
from evothought.evals.scoring.metrics import paired_difference, wilson

HERE = Path(__file__).parent
HEAD = "Method", "Right, % (95%)", "Against one sample", "Against its match"
HEAD += "Prompt tokens", "Reply tokens", "No answer", "Rescued", "Spoiled"


class Outcome(NamedTuple):
    question: str
    method: str
    right: int
    answered: int
    prompt_tokens: int
    reply_tokens: int
    rescued: int
    spoiled: int


def keep(folder: Path, file: Path) -> None:
    saved, outcomes = SavedEval(folder), []
    for runs in saved.by_question():
        if sum(run.error is None for run in runs) < len(saved.manifest.methods):
            sys.exit(f"The eval in {folder} has not finished. Repeat its command.")
        for run in runs:
            reply = run.usage.completion_tokens + run.usage.estimated_cancelled_tokens
            figures = run.correct, run.answer is not None, run.usage.prompt_tokens, reply
            outcomes.append(Outcome(run.id, run.method, *map(int, (*figures, run.rescued, run.spoiled))))
    with file.open("w", newline="") as out:
        csv.writer(out, lineterminator="\n").writerows([Outcome._fields, *outcomes])


def read(file: Path) -> dict[str, list[Outcome]]:
    methods = defaultdict(list)
    for question, method, *figures in list(csv.reader(file.read_text().splitlines()))[1:]:
        methods[method].append(Outcome(question, method, *map(int, figures)))
    return methods


def table(methods: dict[str, list[Outcome]]) -> Iterator[str]:
    """A vote that is neither the cheapest nor any method's match is left out."""
    plain = sorted((name for name in methods if "evolve" not in name), key=lambda n: _tokens(methods[n]))
    matches = {
        name: next((other for other in plain[1:] if _tokens(methods[other]) >= _tokens(own)), plain[-1])
        for name, own in methods.items()
        if name not in plain
    }
    yield f"| {' | '.join(HEAD)} |"
    yield "|---" * len(HEAD) + "|"
    for name in [*(name for name in plain if name in (*plain[:2], *matches.values())), *matches]:
        own, match = methods[name], matches.get(name)
        share, low, high = (100 * value for value in wilson(sum(o.right for o in own), len(own)))
        cells = [
            f"`{name}`",
            f"{share:.1f} ({low:.0f} to {high:.0f})",
            "" if name == plain[0] else _gap(own, methods[plain[0]]),
            f"`{match}`: {_gap(own, methods[match])}" if match else "",
            f"{fmean(o.prompt_tokens for o in own):,.0f}",
            f"{fmean(o.reply_tokens for o in own):,.0f}",
            sum(not o.answered for o in own),
            sum(o.rescued for o in own) if match else "",
            sum(o.spoiled for o in own) if match else "",
        ]
        yield f"| {' | '.join(map(str, cells))} |".replace("|  ", "| ")


def _tokens(outcomes: list[Outcome]) -> int:
    return sum(o.prompt_tokens + o.reply_tokens for o in outcomes)


def _gap(first: list[Outcome], second: list[Outcome]) -> str:
    gap, low, high = paired_difference(*([[o.right] for o in each] for each in (first, second)))
    return f"{100 * gap:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})".replace("-", "−")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=[file.stem for file in HERE.glob("*.toml")])
    parser.add_argument("--keep", type=Path, metavar="EVAL_FOLDER")
    arguments = parser.parse_args()
    file = HERE / f"{arguments.experiment}.csv"
    if arguments.keep:
        keep(arguments.keep, file)
    print(*table(read(file)), sep="\n")


if __name__ == "__main__":
    main()

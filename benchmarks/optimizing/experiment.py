"""`optimize`, against independent edits of the start and against OpenEvolve, with equal tokens.

python -m benchmarks.optimizing.experiment --url URL --out FOLDER --openevolve PYTHON [--tokens 15000]

PYTHON is that of a throwaway environment with `openevolve` in it. All nine runs go at once. Each version's
scores are added to FOLDER/outcomes.csv as they come. The same command resumes, also with more tokens, and
without --url it only prints the table. With no flags, that is the table of the outcomes that are kept here.

A run's result is the version with the best seen score, the earliest of equals, among those that were scored
within the budget. The measure is that version's share of unseen cases. Tokens count prompts and replies.
The aim is that `optimize` has, at half the tokens, the mean that OpenEvolve has at the end.
Our two arms keep 2 calls in flight and OpenEvolve its default of 1, so that one server holds all 15.
"""

import argparse
import asyncio
import csv
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.optimizing.durations import GOAL, START, scores
from benchmarks.optimizing.peer import DAY, run_peer
from evothought import Candidate, File, Flow, Optimize, Progress, Score, Step, connect, solve
from evothought.graphs.optimize import EDIT
from evothought.nodes.archive import Archive
from evothought.nodes.archive_editing import Edit, ScoreTheStart

ARMS, SEEDS = ("optimize", "independent", "openevolve"), (1, 2, 3)
HERE, TOKENS = Path(__file__).parent, 15_000
COLUMNS = ("arm", "seed", "calls", "tokens", "seen", "unseen")


class OnlyTheStart(Archive):
    async def __call__(self, step: Step, children: list[Candidate]) -> list[Candidate]:
        return step.population[:1]

    async def parent(self, step: Step, pool: object) -> Candidate:
        return step.population[0]


class Independent(Optimize):
    """Every child edits the starting file, and sees its score and feedback alone."""

    name = "independent"
    edit_prompt: str = EDIT.replace("{setback}", "")

    def wire(self, flow: Flow) -> None:
        edit = Edit(self.edit_prompt, self.population, self.at_once, 1, archive := OnlyTheStart(1))
        flow.then(ScoreTheStart(1)).loop(edit, generations=self.most_generations, survival=archive)


async def recorded(out: Path, arm: str, seed: int, program: str, calls: int, tokens: int) -> Score:
    seen, unseen = await scores(program)
    with (out / "outcomes.csv").open("a", newline="", encoding="utf-8") as file:
        rows = [COLUMNS] * (not file.tell())
        csv.writer(file).writerows([*rows, (arm, seed, calls, tokens, seen.value, unseen)])
    return seen


async def run(arm: str, seed: int, given: argparse.Namespace) -> None:
    (folder := given.out / f"{arm}-{seed}").mkdir(parents=True, exist_ok=True)
    score = partial(recorded, given.out, arm, seed)
    if arm == "openevolve":
        await run_peer(given.openevolve, given.url, folder, seed, given.tokens, given.max_tokens, score)
        return
    events: list[Progress] = []

    async def fitness(question: str, candidate: Candidate) -> Score:
        await asyncio.sleep(0.1)  # The event that counts its call is on its way.
        return await score(candidate.answer or "", events[-1].usage.calls, events[-1].usage.total_tokens)

    method = (Optimize if arm == "optimize" else Independent)(
        seed=seed, token_budget=given.tokens, max_tokens=given.max_tokens, at_once=2, measurements=1
    )
    model, kind = connect(given.url, timeout=DAY), File("durations.py", START)
    store = folder / "runs.db"
    await solve(
        GOAL,
        method,
        model=model,
        kind=kind,
        fitness=fitness,
        store=store,
        run_id=arm,
        on_progress=events.append,
    )


def table(out: Path, tokens: int) -> str:
    with (out / "outcomes.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))

    def cell(arm: str, most: float, column: str) -> str:
        runs = [[row for row in rows if (row["arm"], row["seed"]) == (arm, str(seed))] for seed in SEEDS]
        within = [[row for row in run if int(row["tokens"]) <= most] for run in runs]
        values = [float(max(run, key=lambda row: float(row["seen"]))[column]) for run in within if run]
        return f"{fmean(values):.2f} ({', '.join(f'{value:.2f}' for value in values)})" if values else ""

    lines = [f"| Arm | Unseen at {tokens // 2:,} tokens | Unseen at {tokens:,} | Seen at {tokens:,} |"]
    lines += ["|---|---|---|---|"]
    for arm in ARMS:
        cells = [cell(arm, tokens / 2, "unseen"), cell(arm, tokens, "unseen"), cell(arm, tokens, "seen")]
        lines.append(f"| {' | '.join([arm, *cells])} |")
    return "\n".join(lines)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url")
    parser.add_argument("--out", type=Path, default=HERE)
    parser.add_argument("--openevolve", metavar="PYTHON")
    parser.add_argument("--tokens", type=int, default=TOKENS, help="for each run")
    parser.add_argument("--max-tokens", type=int, default=1024, help="for each reply")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--seeds", nargs="+", type=int, choices=SEEDS, default=SEEDS)
    given = parser.parse_args()
    if given.url and given.out == HERE:
        parser.error("a run needs --out")
    if given.url and "openevolve" in given.arms and not given.openevolve:
        parser.error("the arm openevolve needs --openevolve")
    runs = [(arm, seed) for arm in given.arms for seed in given.seeds if given.url]
    ends = await asyncio.gather(*(run(arm, seed, given) for arm, seed in runs), return_exceptions=True)
    for (arm, seed), end in zip(runs, ends, strict=True):
        if end:
            print(f"{arm}, seed {seed}, did not finish: {end!r}")
    print(table(given.out, given.tokens))


if __name__ == "__main__":
    asyncio.run(main())

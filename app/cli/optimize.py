"""`evothought optimize`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from evothought.cli.model_flags import ModelFlags, with_model_flags
from evothought.cli.options import JsonFlag, SeedFlag, SetFlag, choose_method, flag, read_settings
from evothought.cli.solve import UnconfinedFlag
from evothought.state.errors import InputError

GOAL = "Improve this file."


@with_model_flags
def optimize(
    flags: ModelFlags,
    file: Annotated[Path, typer.Argument(help="A program, a prompt or any other text. It is never changed.")],
    out: Annotated[Path, flag("out", "DIR", "Gets `best`, with the file's suffix. The same DIR resumes.")],
    command: Annotated[
        str | None,
        flag(
            "command",
            "TEXT",
            "Scores a version, in a sandboxed copy of the file's folder. "
            "Its last line is a number, or a JSON object of numbers. Higher is better.",
        ),
    ] = None,
    evaluator: Annotated[Path | None, flag("evaluator", "FILE.py", "Or an OpenEvolve evaluator.")] = None,
    goal: Annotated[str, flag("goal", "TEXT", "What the file is for, and what would be better.")] = GOAL,
    holdout_command: Annotated[
        str | None, flag("holdout-command", "TEXT", "A second scorer, which only checks the winner.")
    ] = None,
    holdout_evaluator: Annotated[
        Path | None, flag("holdout-evaluator", "FILE.py", "The same, as an evaluator.")
    ] = None,
    holdout_fitness: Annotated[
        str | None, flag("holdout-fitness", "FILE.py:NAME", "The same, as a function.")
    ] = None,
    hide: Annotated[
        list[Path] | None, flag("hide", "PATH", "A file or folder that the search may not see. Repeatable.")
    ] = None,
    readable: Annotated[
        list[Path] | None, flag("readable", "PATH", "One more place that scorers may read. Repeatable.")
    ] = None,
    seconds: Annotated[float, flag("seconds", "SECONDS", "The time that one scoring may take.")] = 60,
    memory_mb: Annotated[int, flag("memory-mb", "N", "The memory that one scoring may take.")] = 2048,
    unconfined: UnconfinedFlag = False,
    settings: SetFlag = None,
    seed: SeedFlag = None,
    store: Annotated[
        str | None, flag("store", "PATH_OR_URL", "An SQLite file or a postgresql:// URL. Unset, DIR/runs.db.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Improve a file against a score."""
    import asyncio

    from evothought.cli.optimize_folder import Folder
    from evothought.cli.optimize_results import Watcher, show_outcome
    from evothought.cli.optimize_scorers import Scorer, scorers
    from evothought.engine.run import solve
    from evothought.sandbox.optimising.file import File
    from evothought.sandbox.sandbox import Sandbox
    from evothought.state.stores.opening import is_file

    if flags.kind:
        raise InputError("optimize takes no --kind: its answers are versions of the file.")
    kind, folder = File(file := file.expanduser()), Folder(out.expanduser(), file)
    method = choose_method("optimize", read_settings(settings, seed), embedded=flags.embedded)
    store = store or str(folder.path / "runs.db")
    search = Scorer(command, evaluator, flags.fitness)
    holdout = Scorer(holdout_command, holdout_evaluator, holdout_fitness, prefix="--holdout-")
    sandbox = Sandbox(seconds=seconds, memory_mb=memory_mb, unconfined=unconfined)
    ours = [folder.path, *(Path(f"{store}{end}") for end in ("", "-wal", "-shm") if is_file(store))]
    fitness, second = scorers(search, holdout, file, kind.text, sandbox, ours, hide or [], readable or [])
    parts = replace(flags, fitness=None).parts()
    parts["kind"], parts["fitness"] = kind, fitness
    model = flags.connect()
    run_id = asyncio.run(folder.open(kind.text, search.identity, store))
    how: dict[str, Any] = {"model": model, "store": store, "run_id": run_id}
    with Watcher(folder, method) as watch:
        result = asyncio.run(solve(goal, method, on_progress=watch, **how, **parts))
    folder.keep([candidate for candidate in result.candidates if candidate.level == 1])
    checked = second and asyncio.run(folder.checked(holdout.identity, second, goal, kind.text, result))
    view = f"evothought view --store {shlex.quote(store) if is_file(store) else 'URL'}"
    show_outcome(result, folder, checked, view, as_json=as_json)

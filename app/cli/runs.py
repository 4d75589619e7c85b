"""`evothought runs`: list, show, step, fork, resume, report, delete and prune."""

import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer import Argument, Option

from evothought.cli.ages import read_age
from evothought.cli.model_flags import ModelFlags, with_model_flags
from evothought.cli.options import DEFAULT_STORE, FitnessFlag, JsonFlag, KindFlag, StoreFlag, read_settings
from evothought.cli.terminal import show, tell
from evothought.state.errors import InputError, RunNotFoundError

if TYPE_CHECKING:
    from evothought.engine.runs.records import Run
    from evothought.runs import Runs

T = TypeVar("T")

runs = typer.Typer(help="Inspect, step through and fork stored runs.", no_args_is_help=True)

RunId = Annotated[str, Argument(metavar="RUN", help="The run's id.")]
AtFlag = Annotated[
    str | None,
    Option("--at", metavar="N_OR_NODE", help="A checkpoint: its number, or the latest before this node."),
]
StopBeforeFlag = Annotated[
    list[str] | None, Option("--stop-before", metavar="NODE", help="Pause before this node. Repeatable.")
]


@runs.command("list")
def list_runs(
    limit: Annotated[int, Option(metavar="N", min=1, help="The most runs to list.")] = 100,
    store: StoreFlag = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> None:
    """List the runs, newest first."""
    from evothought.cli.runs_views import show_list

    try:
        found = _with_runs(store, lambda stored: stored.list(limit + 1))
    except RunNotFoundError:
        found = []
    show_list(found[:limit], as_json=as_json)
    if not found:
        tell(f"There are no runs in {'the store' if '://' in store else store}.")
    elif len(found) > limit:
        tell(f"These are the newest {limit}; raise --limit for more.")


@runs.command("show")
def show_run(
    run_id: RunId,
    at: AtFlag = None,
    call: Annotated[
        int | None, Option(metavar="N", help="With --at: this call's exact prompt, thinking and reply.")
    ] = None,
    candidate: Annotated[str | None, Option(metavar="ID", help="This candidate's whole text.")] = None,
    store: StoreFlag = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> None:
    """Show a run's checkpoints, or one checkpoint, call or candidate."""
    from evothought.cli import runs_views as views

    if call is not None and (at is None or candidate):
        raise InputError("--call needs --at, and cannot go with --candidate.")
    run = _with_runs(store, lambda stored: stored.show(run_id))
    checkpoint = None if at is None else run.checkpoint(_position(at))
    if candidate:
        views.show_candidate([checkpoint] if checkpoint else run.checkpoints, candidate, as_json=as_json)
    elif checkpoint is None:
        views.show_run(run, as_json=as_json)
    elif call is None:
        views.show_checkpoint(checkpoint, as_json=as_json)
    else:
        views.show_call(checkpoint, call, as_json=as_json)


@runs.command()
@with_model_flags
def step(
    flags: ModelFlags, run_id: RunId, store: StoreFlag = DEFAULT_STORE, as_json: JsonFlag = False
) -> None:
    """Run the next node. The server and model default to the run's own."""
    _advance(flags, run_id, store, as_json, lambda stored, **given: stored.step(run_id, **given))


@runs.command()
def fork(
    run_id: RunId,
    at: AtFlag = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
    ] = None,
    edit: Annotated[
        list[str] | None, Option(metavar="ID=TEXT", help="Replace a candidate's text. Repeatable.")
    ] = None,
    add: Annotated[list[str] | None, Option(metavar="TEXT", help="Add a candidate. Repeatable.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="ID", help="Remove a candidate. Repeatable.")] = None,
    base_url: Annotated[
        list[str] | None, Option(metavar="URL", help="Move the fork to this server. Repeatable.")
    ] = None,
    model: Annotated[str | None, Option("--model", metavar="NAME", help="Move it to this model.")] = None,
    new_id: Annotated[str | None, Option(metavar="ID", help="Names the fork.")] = None,
    kind: KindFlag = None,
    fitness: FitnessFlag = None,
    store: StoreFlag = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> None:
    """Copy a run up to a checkpoint, with changes, and print the new run's id.

    Without --at, a changed setting reruns from where it first matters. Edits are to the last generation.
    """
    from evothought.cli.runs_views import show_summary, tell_paused
    from evothought.servers.connect import connect

    for pair in edit or ():
        if "=" not in pair:
            raise InputError(f"--edit takes ID=TEXT, not {pair!r:.60}.")
    changes = read_settings(settings)

    async def work(stored: "Runs") -> "Run":
        run = (await stored.show(run_id)).checkpoint().state.run
        return await stored.fork(
            run_id,
            None if at is None else _position(at),
            settings=changes,
            edit=dict(pair.split("=", 1) for pair in edit or ()),
            add=add or (),
            remove=remove or (),
            new_id=new_id,
            model=connect(base_url or run.base_url, model) if base_url or model else None,
            **ModelFlags(kind=kind, fitness=fitness).parts_for(run),
        )

    forked = _with_runs(store, work)
    tell(forked.checkpoint().fork or "")
    everyone = [candidate for at in forked.checkpoints for candidate in at.candidates]
    for candidate in forked.checkpoint().candidates:
        if candidate.origin in ("edited", "added") and not candidate.answer and forked.votes(everyone):
            tell(f"Warning: {candidate.id} has no answer, so it abstains.", "yellow")
    tell_paused(forked, store)
    if as_json:
        show_summary(forked)
    else:
        show(forked.id)


@runs.command()
@with_model_flags
def resume(
    flags: ModelFlags,
    run_id: RunId,
    stop_before: StopBeforeFlag = None,
    store: StoreFlag = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> None:
    """Go on to the end, or to --stop-before. The server and model default to the run's own."""
    stops = stop_before or ()
    _advance(
        flags,
        run_id,
        store,
        as_json,
        lambda stored, **given: stored.resume(run_id, stop_before=stops, **given),
    )


@runs.command()
def report(
    run_id: RunId,
    out: Annotated[
        str | None, Option("--out", "-o", metavar="PATH", help="RUN.html by default; - is stdout.")
    ] = None,
    store: StoreFlag = DEFAULT_STORE,
) -> None:
    """Write one HTML page that works offline, and print its path."""
    page = _with_runs(store, lambda stored: stored.report(run_id))
    if out == "-":
        sys.stdout.write(page)
        return
    path = Path(out or re.sub(r"[^\w-]", "_", run_id)[:60] + ".html")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and Path(store).exists() and path.samefile(store):
            raise InputError("--out names the store itself.")
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    show(str(path))


@runs.command()
def delete(
    run_ids: Annotated[list[str], Argument(metavar="RUN...", help="The runs' ids.")],
    store: StoreFlag = DEFAULT_STORE,
) -> None:
    """Delete runs for good. Their forks stay whole."""

    async def work(stored: "Runs") -> None:
        for run_id in run_ids:
            await stored.delete(run_id)
            tell(f"Deleted {run_id}.")

    _with_runs(store, work)


@runs.command()
def prune(
    older_than: Annotated[str, Option(metavar="AGE", help="Since its last change, such as 30d, 12h or 0s.")],
    unfinished: Annotated[bool, Option("--unfinished", help="Delete paused and failed runs too.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the ids that would go.")] = False,
    store: StoreFlag = DEFAULT_STORE,
) -> None:
    """Delete old finished runs for good, print their ids, and give the space back."""
    age = read_age("--older-than", older_than)
    gone = _with_runs(store, lambda stored: stored.prune(age, unfinished=unfinished, dry_run=dry_run))
    for run_id in gone:
        show(run_id)
    tell(f"{'Would delete' if dry_run else 'Deleted'} {len(gone):,} run{'s' * (len(gone) != 1)}.")


def _with_runs(store: str, work: Callable[["Runs"], Awaitable[T]]) -> T:
    import asyncio

    from evothought.runs import open_runs

    async def opened() -> T:
        async with open_runs(store) as stored:
            return await work(stored)

    return asyncio.run(opened())


def _advance(
    flags: ModelFlags, run_id: str, store: str, as_json: bool, go: Callable[..., Awaitable["Run"]]
) -> None:
    from evothought.cli.runs_driving import driving, stored_connection
    from evothought.cli.runs_views import show_outcome

    async def work(stored: "Runs") -> "Run":
        if (run := await stored.show(run_id)).result:
            tell("This run has already finished. To take it further, fork it.")
            return run
        given: dict[str, Any] = stored_connection(flags, run.checkpoint().state.run)
        return await go(stored, on_progress=progress, **given)

    with driving(run_id, "repeat the command") as progress:
        run = _with_runs(store, work)
    show_outcome(run, store, as_json=as_json)


def _position(at: str) -> int | str:
    return int(at) if re.fullmatch(r"-?\d{1,9}", at) else at

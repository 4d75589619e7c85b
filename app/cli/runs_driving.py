"""What the commands that call a model for one run share."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import typer

from evothought.cli.model_flags import ModelFlags
from evothought.cli.progress import LiveProgress
from evothought.cli.terminal import tell
from evothought.engine.runs.resuming import EMBEDDED
from evothought.state.errors import BudgetError, ModelError, RunBusyError, StoreError
from evothought.state.run import RunInfo


@contextmanager
def driving(run_id: str, to_resume: str) -> Iterator[LiveProgress]:
    """Show progress and, if the run is cut short, how to resume it."""
    progress, advice = LiveProgress(run_id), f"To resume, {to_resume}"
    try:
        with progress:
            yield progress
    except KeyboardInterrupt:
        tell(f"Stopped. Finished calls are saved. {advice}")
        raise typer.Exit(130) from None
    except (ModelError, StoreError, BudgetError) as error:
        if progress.calls and not isinstance(error, RunBusyError):
            # After a failed write, the error itself says what was saved.
            error.add_note(advice if isinstance(error, StoreError) else f"Finished calls are saved. {advice}")
        raise


def stored_connection(flags: ModelFlags, run: RunInfo) -> dict[str, Any]:
    """The model and parts for a stored run. A store may be someone else's, so its URL never gets a key."""
    dealt = [model for model in run.models if model.role == "model"]
    if urls := [url for model in dealt for url in (model.base_url or "").split()]:
        if (flags.api_key or flags.header) and not flags.base_url:
            what = "The API key is" if flags.api_key else "The headers are"
            again = " ".join(f"--base-url {shlex.quote(url)}" for url in urls)
            tell(f"{what} not sent to the run's stored URL. To allow that, give {again}")
            flags = replace(flags, api_key=None, header=None)
        flags = replace(flags, base_url=flags.base_url or urls, model=flags.model or [m.name for m in dealt])
    prices = [",".join(map(str, model.price or ["none"])) for model in run.models]
    flags = replace(flags, price=flags.price or prices[: flags.models_given])
    known = flags.base_url or flags.model or run.model == EMBEDDED
    return {"model": flags.connect() if known else None, **flags.parts_for(run)}

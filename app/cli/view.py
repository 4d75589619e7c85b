"""`evothought view`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from evothought.cli.model_flags import ModelFlags, with_model_flags
from evothought.cli.options import DEFAULT_STORE, StoreFlag, flag
from evothought.cli.terminal import tell

if TYPE_CHECKING:
    from uvicorn import Server

    from evothought.viewer.viewer import Viewer

PORT = 8200


@with_model_flags
def view(
    flags: ModelFlags,
    folders: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", help="Folders of eval, experiment or tune; outputs of batch."),
    ] = None,
    store: StoreFlag = DEFAULT_STORE,
    host: Annotated[str, flag("host", "HOST", "Any but loopback needs --service-key.")] = "127.0.0.1",
    port: Annotated[int, flag("port", "N", "0 picks a free one.", min=0, max=65535)] = PORT,
    key: Annotated[
        str | None, flag("service-key", "KEY", "A key for the pages to ask for. Prefer the variable.")
    ] = None,
) -> None:
    """Look at runs and evals in a browser, and settle a batch's doubts. With a model, also ask and fork."""
    import asyncio

    from evothought.service.listening import listen, url_of
    from evothought.viewer.opening import open_viewer

    async def run() -> None:
        with listen(host, port, key) as listener:
            model = flags.connect() if flags.base_url or flags.model else None
            opening = open_viewer(store, folders or (), model, flags.parts(), flags.embedded, flags.confined)
            async with opening as viewer:
                page = f"#/{viewer.folders[0].view}/0" if viewer.folders else ""
                mode = " To ask, step or fork there, give --base-url." if model is None else ""
                tell(f"Viewing at {url_of(listener)}/{page} until Ctrl-C.{mode}")
                await server_for(viewer, key).serve([listener])

    with suppress(KeyboardInterrupt):
        asyncio.run(run())


def server_for(viewer: "Viewer", key: str | None) -> "Server":
    """The pages, behind the service's own guard."""
    from fastapi import FastAPI
    from uvicorn import Config, Server

    from evothought.service.errors import answer_errors
    from evothought.service.guard import Guard
    from evothought.viewer.routes import router

    app = FastAPI(docs_url=None, redoc_url=None)
    app.state.viewer = viewer
    app.include_router(router)
    answer_errors(app)
    app.add_middleware(Guard, key=key)
    return Server(Config(app, lifespan="off", ws="none", log_config=None, access_log=False))

"""Opening a store, eval folders and batches for `evothought view`."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from evothought.engine.method import GivenParts
from evothought.engine.settings import Model
from evothought.evals.batch.review import Review, is_batch
from evothought.evals.running.saved import MANIFEST, STORE, read_manifest
from evothought.state.errors import InputError, RunNotFoundError
from evothought.state.stores.opening import is_file, open_store
from evothought.viewer.batches import Batch
from evothought.viewer.driving import Driver, Instead
from evothought.viewer.viewer import Folder, Viewer


@asynccontextmanager
async def open_viewer(
    location: str,
    paths: Sequence[Path],
    model: Model | Sequence[Model] | None,
    parts: GivenParts,
    embedded: bool = False,
    instead: Instead | None = None,
) -> AsyncIterator[Viewer]:
    """With a model it makes the store, to ask in. One that a folder only names may be someone else's."""
    async with AsyncExitStack() as stack:

        async def viewer_of(place: str, prefixes: Sequence[str] = (), create: bool = False) -> Viewer | None:
            if not create and is_file(place) and not os.path.exists(os.path.expanduser(place)):
                return None
            store = await stack.enter_async_context(open_store(place))
            if driver := None if model is None else Driver(store, model, parts, embedded, instead):
                stack.push_async_callback(driver.close)
            return Viewer(store, driver, prefixes)

        folders = []
        for given in paths:
            if is_batch(given):
                batch = Batch(review := Review(given))
                stack.push_async_callback(batch.close)
                runs = await viewer_of(str(review.folder / STORE), [review.prefix])
                folders.append(Folder(review.folder, review.out.name, runs, batch))
                continue
            for path in _evals_in(given):
                runs = await viewer_of(str(path / STORE), [f"{read_manifest(path / MANIFEST).key}."])
                folders.append(Folder(path, path.resolve().name, runs))
        main = await viewer_of(location, create=model is not None) or Viewer(None)
        if main.store is None and not folders:
            raise RunNotFoundError(
                f"There is no store at {location}. Give --base-url to ask a question, "
                "--store to read another, or an eval's folder or a batch's output."
            )
        yield Viewer(main.store, main.driver, folders=folders)


def _evals_in(folder: Path) -> list[Path]:
    """An experiment's folder holds one eval for each benchmark."""
    manifests = list(folder.glob(MANIFEST)) or sorted(folder.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise InputError(
            f"{folder} is not the folder of an eval, as it has no {MANIFEST}, nor the output of a batch. "
            "A store goes after --store."
        )
    return [manifest.parent for manifest in manifests]

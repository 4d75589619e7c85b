"""An eval's workers as actors on a Ray cluster. They share the store; only the driver writes rows."""

import logging
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from evothought.evals.running.plan import Arm
from evothought.evals.running.worker import LocalWorker, Setup, Worker
from evothought.evals.scoring.outcomes import Assignment, GradedRun
from evothought.state.errors import EvothoughtError, InputError
from evothought.state.extras import needs_extra
from evothought.state.records import Usage
from evothought.state.stores.opening import open_store

with needs_extra("ray", "--ray"):
    import ray

MOST_WORKERS = 16
"""Unless more are asked for. One drives about a hundred calls a second."""


class _Actor:
    async def open(self, arms: Mapping[str, Arm], setup: Setup, share: int, store: str, exact: bool) -> None:
        self._stack = AsyncExitStack()
        opened = await self._stack.enter_async_context(open_store(store))
        self._worker = LocalWorker(arms, *setup.connect(share), opened, exact=exact)

    async def host(self) -> str:
        return socket.gethostname()

    async def run(self, job: Assignment) -> GradedRun:
        return await self._worker.run(job)

    async def vacancy(self) -> int:
        return await self._worker.vacancy()

    async def under_way(self) -> Usage:
        return await self._worker.under_way()


class _RemoteWorker:
    def __init__(self, actor: Any, concurrency: int) -> None:
        self.actor, self.concurrency = actor, concurrency

    async def run(self, job: Assignment) -> GradedRun:
        # Another machine cannot read our files.
        images = tuple(
            image.read_bytes() if isinstance(image, Path) else image for image in job.question.images
        )
        job = job._replace(question=replace(job.question, images=images))
        outcome: GradedRun = await _answer(self.actor.run.remote(job))
        return outcome

    async def vacancy(self) -> int:
        return int(await _answer(self.actor.vacancy.remote()))

    async def under_way(self) -> Usage:
        usage: Usage = await _answer(self.actor.under_way.remote())
        return usage


@asynccontextmanager
async def ray_workers(
    setup: Setup, arms: Mapping[str, Arm], store: str, *, exact: bool
) -> AsyncIterator[list[Worker]]:
    """By default one worker for each of the cluster's CPUs. They divide `concurrency` between them."""
    address, concurrency = setup.ray, setup.concurrency
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise EvothoughtError(f"Cannot join the Ray cluster at {address}: {error}") from error
    try:
        count = setup.ray_workers or max(1, min(int(ray.cluster_resources().get("CPU", 1)), MOST_WORKERS))
        shares = [len(range(start, concurrency, count)) for start in range(min(count, concurrency))]
        # They mostly wait for the model, so they reserve no CPU and never queue for one.
        kind = ray.remote(num_cpus=0, scheduling_strategy="SPREAD", max_concurrency=2 * concurrency + 8)(
            _Actor
        )
        workers = [_RemoteWorker(kind.remote(), share) for share in shares]
        for worker in workers:
            if "://" not in store and await _answer(worker.actor.host.remote()) != socket.gethostname():
                raise InputError(
                    "The Ray cluster has other machines, which cannot share an SQLite file. "
                    "Give --store postgresql://…"
                )
        for opening in [w.actor.open.remote(arms, setup, w.concurrency, store, exact) for w in workers]:
            await _answer(opening)
        yield list(workers)
    finally:
        ray.shutdown()


async def _answer(pending: Any) -> Any:
    try:
        return await pending
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), EvothoughtError):
            raise cause from None
        raise EvothoughtError(
            f"A Ray worker failed. Is evothought installed on every node? {error}"
        ) from error

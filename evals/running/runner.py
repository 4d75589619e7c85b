"""Running what a folder still lacks, with enough runs under way that the model's server never idles."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from evothought.evals.reading.questions import Question, QuestionSet
from evothought.evals.running.folder import Folder
from evothought.evals.running.sharing import differences
from evothought.evals.running.worker import Worker
from evothought.evals.scoring.outcomes import Assignment
from evothought.state.errors import ModelError
from evothought.state.records import Usage

FAILURES_IN_A_ROW = 20
"""So many, and the fault is not the questions'."""
TICK_SECONDS = 0.5


class Dispatcher:
    """Starts runs only as the model has room for them.

    A run may hold one call or a thousand, so a fixed number of runs would either starve the server or
    queue thousands of calls, and no question would finish until late.
    """

    def __init__(self, folder: Folder, questions: QuestionSet, turns: list[list[str]] | None = None) -> None:
        """The methods in each of `turns` share their first samples, so they run one after another."""
        self.folder, self._turns = folder, turns
        self.total = len(questions) * sum(arm.trials for arm in folder.arms.values())
        self._unstarted = sum(
            not folder.finished(*run) for number in range(1, len(questions) + 1) for run in self._runs(number)
        )
        self.left = self._unstarted
        """The runs that have not ended yet."""
        self.under_way = Usage()
        self.answered = False
        """Whether the model has answered a call."""
        self._jobs = self._due(questions)
        self._streak = 0

    async def run(self, workers: Sequence[Worker], on_tick: Callable[["Dispatcher"], object]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(self._watch(workers, on_tick))
                await asyncio.wait([tasks.create_task(self._feed(worker)) for worker in workers])
                watching.cancel()
        except ExceptionGroup as errors:
            first: Exception = errors
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            raise first from first.__cause__

    async def _feed(self, worker: Worker) -> None:
        # Runs that are between phases hold no slot, so there are more runs than slots; but not without end.
        most = worker.concurrency * 3 // 2 + 1
        running: set[asyncio.Task[None]] = set()
        room = worker.concurrency / 4  # The calls to start before looking again.
        async with asyncio.TaskGroup() as tasks:
            while self._unstarted:
                if len(running) >= most:
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                    continue
                # The last runs all start early, or their phases would trail on alone, one after another.
                if room <= 0 and self._unstarted > 2 * len(running):
                    await asyncio.sleep(0)
                    # A few more than fit. Many runs that start together set off the garbage collector.
                    room = min(await worker.vacancy() + worker.concurrency / 32, worker.concurrency / 4)
                    continue
                self._unstarted -= len(jobs := next(self._jobs))
                room -= self.folder.arms[jobs[0].label].population
                running.add(task := tasks.create_task(self._in_turn(worker, jobs)))
                task.add_done_callback(running.discard)

    async def _in_turn(self, worker: Worker, jobs: list[Assignment]) -> None:
        for job in jobs:
            await self._do(worker, job)

    async def _do(self, worker: Worker, job: Assignment) -> None:
        retried = (job.label, job.trial, job.number) in self.folder.failed
        self.folder.add(outcome := await worker.run(job))
        self.left -= 1
        self.answered |= outcome.error is None or outcome.usage.calls > 0
        # Known failures do not count, so a rerun always gets further.
        self._streak = 0 if outcome.error is None else self._streak + (not retried)
        if self._streak >= FAILURES_IN_A_ROW:
            raise ModelError(f"{self._streak} runs in a row failed, so the eval stopped. {outcome.error}")

    async def _watch(self, workers: Sequence[Worker], on_tick: Callable[["Dispatcher"], object]) -> None:
        while True:
            self.under_way = sum([await worker.under_way() for worker in workers], Usage())
            self.answered |= self.under_way.calls > 0
            on_tick(self)
            await asyncio.sleep(TICK_SECONDS)

    def _due(self, questions: QuestionSet) -> Iterator[list[Assignment]]:
        """Question by question, so that a partial eval compares its methods on the same ones."""
        arms = self.folder.arms
        for number, question in enumerate(questions, 1):
            for labels in self._turns or [[label] for label in arms]:
                for trial in range(1, max(arms[label].trials for label in labels) + 1):
                    due = (label for label in labels if trial <= arms[label].trials)
                    if jobs := [
                        self._job(label, trial, number, question)
                        for label in due
                        if not self.folder.finished(label, trial, number)
                    ]:
                        yield jobs

    def _job(self, label: str, trial: int, number: int, question: Question) -> Assignment:
        manifest = self.folder.manifest
        sharers = tuple(
            manifest.run_id(other, number, trial)
            for other, entry in manifest.methods.items()
            if self._turns
            and other != label
            and not differences(entry.settings, manifest.methods[label].settings)
        )
        return Assignment(label, trial, number, question, manifest.run_id(label, number, trial), sharers)

    def _runs(self, number: int) -> Iterator[tuple[str, int, int]]:
        for label, arm in self.folder.arms.items():
            for trial in range(1, arm.trials + 1):
                yield label, trial, number

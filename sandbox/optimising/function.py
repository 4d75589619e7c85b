"""`Function`: a user's own fitness, which runs in the sandbox unless it needs what is outside.

The scorer of a prompt must reach the model. The user's own starting file shows whether it does, so no version
can ask to be let out. Outside, Python's audit events show when it would run code, before any is run. That
catches what an honest scorer does, and is no defence against one.
"""

import asyncio
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from evothought.answers.kind import Fitness
from evothought.sandbox.optimising.evaluator import Evaluator
from evothought.sandbox.process import SandboxError
from evothought.servers.loops import PerLoop
from evothought.state.functions import called
from evothought.state.records import Candidate, Score

STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "ctypes.dlopen"}
EVENTS = {"compile", "exec", *STARTS_A_PROGRAM}


class WouldRunError(RuntimeError):
    """Raised in the fitness, in place of running a version."""


@dataclass(eq=False)
class Watch:
    """One scoring. Its fitness may use other threads, so the hook looks at all that are under way."""

    folder: str
    text: str
    stopped: bool = False
    compiled_as: set[str] = field(default_factory=set)

    def sees(self, event: str, arguments: tuple[Any, ...], caller: FrameType | None) -> bool:
        if event == "compile":
            source = (
                arguments[0].decode(errors="replace") if isinstance(arguments[0], bytes) else arguments[0]
            )
            if isinstance(source, str) and self.text and self.text in source.replace("\r\n", "\n"):
                self.compiled_as.add(str(arguments[1]))
            return False
        if event == "exec":
            ran = getattr(arguments[0], "co_filename", "")
            return ran in self.compiled_as or self._is_users(caller) or self._was_handed_over(caller)
        while caller and _package_of(caller) in sys.stdlib_module_names:
            caller = caller.f_back
        return self._is_users(caller)

    def _was_handed_over(self, frame: FrameType | None) -> bool:
        """Whether the library that runs code was called with some of the version, which it may reword."""
        if not frame or (library := _package_of(frame)) in ("evothought", *sys.stdlib_module_names):
            return False
        while frame.f_back and _package_of(frame.f_back) == library:
            frame = frame.f_back
        given = map(frame.f_locals.get, frame.f_code.co_varnames[: frame.f_code.co_argcount])
        texts = ("".join(each.split()) for each in given if isinstance(each, str))
        return any(text and text in "".join(self.text.split()) for text in texts)

    def _is_users(self, frame: FrameType | None) -> bool:
        """Libraries, ours among them, start programs for reasons of their own."""
        file = os.path.realpath(frame.f_globals.get("__file__") or "/") if frame else ""
        ours = frame and _package_of(frame) in ("evothought", *sys.stdlib_module_names)
        return file.startswith(self.folder) and not ours and "site-packages" not in file


_watches: list[Watch] = []


@dataclass(frozen=True, kw_only=True)
class Function(Evaluator):
    """`fitness` is what the file at `path` calls `name`. In the sandbox, `evothought` has only `Score`."""

    name: str
    fitness: Fitness
    start: str
    _confined: list[bool] = field(default_factory=list)
    _deciding: PerLoop[asyncio.Lock] = field(default_factory=lambda: PerLoop(asyncio.Lock))

    async def __call__(self, question: str, candidate: Candidate) -> Score:
        async with self._deciding.get():
            if not self._confined:
                tried = Score({})
                with suppress(SandboxError):
                    tried = await self._inside(question, candidate.but(answer=self.start), trial=True)
                self._confined.append(tried.value != {})
                if self._confined[-1] and candidate.answer == self.start:
                    return tried
        if not self._confined[-1]:
            if (score := await self._outside(question, candidate)) is not None:
                return score
            self._confined[-1] = True
        return await self._inside(question, candidate)

    async def _inside(self, question: str, candidate: Candidate, *, trial: bool = False) -> Score:
        job = {"name": self.name, "question": question, "candidate": candidate.model_dump(mode="json")}
        return await self._driven(job | {"trial": trial}, candidate)

    async def _outside(self, question: str, candidate: Candidate) -> Score | None:
        """None if it was about to run the version."""
        _listen()
        folder = os.path.join(Path(self.path).expanduser().resolve().parent, "")
        _watches.append(watch := Watch(folder, (candidate.answer or "").replace("\r\n", "\n").strip()))
        try:
            score = await called(self.fitness, question, candidate)
        except Exception:
            if not watch.stopped:
                raise
        finally:
            _watches.remove(watch)
        return None if watch.stopped else score if isinstance(score, Score) else Score(score)


@cache
def _listen() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _watches and event in EVENTS:
        caller = None
        with suppress(ValueError):
            caller = sys._getframe(1)
        if seen := [watch for watch in list(_watches) if watch.sees(event, arguments, caller)]:
            for watch in seen:
                watch.stopped = True
            raise WouldRunError("A fitness that runs code is run in the sandbox.")


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]

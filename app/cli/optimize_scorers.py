"""From the flags of `evothought optimize` to its scorer, and the second one that the search never sees."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import exists
from pathlib import Path
from typing import Any

from evothought.answers.kind import Fitness
from evothought.cli.terminal import tell
from evothought.cli.user_code import confined
from evothought.sandbox.optimising.command import Command
from evothought.sandbox.optimising.evaluator import Evaluator
from evothought.sandbox.sandbox import Sandbox
from evothought.state.errors import InputError

WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^\s;&|<>()="']+)""")


@dataclass(frozen=True)
class Scorer:
    """The three flags that can name one."""

    command: str | None
    evaluator: Path | None
    fitness: str | None
    prefix: str = "--"

    def __post_init__(self) -> None:
        given = sum(map(bool, (self.command, self.evaluator, self.fitness)))
        if given > 1 or (not given and self.prefix == "--"):
            raise InputError(
                f"Give one of {self.prefix}command, {self.prefix}evaluator and {self.prefix}fitness."
            )

    @property
    def source(self) -> Path | None:
        file = self.evaluator or (self.fitness or "").rpartition(":")[0]
        return Path(file).expanduser().resolve() if file else None

    @property
    def identity(self) -> str:
        """What must stay the same for its scores to be comparable."""
        code = hashlib.sha256(self.source.read_bytes()).hexdigest()[:16] if self.source else ""
        return self.command or f"{(self.fitness or ':evaluate').rpartition(':')[2]} {code}"

    def files(self, folder: Path) -> set[Path]:
        """Those that it names."""
        words = ("".join(parts) for parts in WORD.findall(self.command or ""))
        named = {(folder / word).resolve() for word in words if word and exists(folder / word)}
        return {path for path in (*named, self.source) if path and path.is_relative_to(folder)}

    def made(self, file: Path, start: str, **how: Any) -> Fitness | None:
        if self.command:
            return Command(self.command, file, **how)
        if self.evaluator:
            return Evaluator(self.evaluator, file, **how)
        return confined(f"{self.prefix}fitness", self.fitness, file, start, **how) if self.fitness else None


def scorers(
    search: Scorer,
    holdout: Scorer,
    file: Path,
    start: str,
    sandbox: Sandbox,
    ours: Sequence[Path],
    hide: Sequence[Path],
    readable: Sequence[Path],
) -> tuple[Fitness | None, Fitness | None]:
    """The files that only the second names are left out of the first one's copy, as are our own."""
    for path in (*hide, *readable):
        if not path.expanduser().exists():
            raise InputError(f"There is no file or folder {path}.")
    folder = file.parent.resolve()
    needed = {*search.files(folder), folder / file.name}
    secret = holdout.files(folder) | ({holdout.source} - {search.source} if holdout.source else set())
    secret = {path for path in secret if path and not any(each.is_relative_to(path) for each in needed)}
    if secret:
        tell(f"Hidden from the search: {', '.join(sorted(path.name for path in secret))}", style="dim")
    always, hidden = ([path.expanduser().resolve() for path in paths] for paths in (ours, [*hide, *secret]))
    how = {"sandbox": sandbox, "readable": [path.expanduser() for path in readable]}
    searching = search.made(file, start, hidden=always + hidden, **how)
    return searching, holdout.made(file, start, hidden=always, **how)

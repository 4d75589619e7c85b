"""What a flag names as FILE.py:NAME."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

from evothought.answers.kind import Fitness, Kind
from evothought.engine.registry import make_kind
from evothought.state.errors import InputError


def load(flag: str, reference: str) -> Any:
    file, _, name = reference.rpartition(":")
    spec = importlib.util.spec_from_file_location(f"_evothought_{Path(file).stem}", Path(file).expanduser())
    if not (spec and spec.loader and name):
        raise InputError(f"{flag} takes FILE.py:NAME, not {reference!r}.")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(file).expanduser().resolve().parent))  # It may import its neighbours.
    try:
        spec.loader.exec_module(module)
        return getattr(module, name)
    except Exception as error:
        raise InputError(f"{flag} cannot load {name} from {file}: {error!r}") from error


def confined(flag: str, reference: str, file: Path, start: str, **how: Any) -> Fitness:
    """A fitness for the versions of a file, which it may well run."""
    from evothought.sandbox.optimising.function import Function

    # Loading it would leave a __pycache__ in the user's folder.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        fitness: Fitness = load(flag, reference)
    finally:
        sys.dont_write_bytecode = before
    path, _, name = reference.rpartition(":")
    return Function(path, file, name=name, fitness=fitness, start=start, **how)


def load_kind(reference: str) -> Kind:
    found = load("--kind", reference) if ":" in reference else make_kind(reference.lower().replace("-", "_"))
    kind = found() if isinstance(found, type) and issubclass(found, Kind) else found
    if not isinstance(kind, Kind):
        raise InputError(f"--kind names {reference}, which is not a subclass of evothought.Kind.")
    return kind

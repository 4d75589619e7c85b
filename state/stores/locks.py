"""Lock files that exist only while they are held.

`filelock.FileLock` takes the same lock, but costs eight times as much, and each run takes one.
"""

import os
from contextlib import suppress

import filelock

_CREATE = os.O_RDWR | os.O_CREAT
_held: set[int] = set()


def take(file: str) -> int | None:
    """A descriptor for `release`, or None if another has the lock."""
    try:
        descriptor = os.open(file, _CREATE, 0o666)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(file), exist_ok=True)
        descriptor = os.open(file, _CREATE, 0o666)
    try:
        # With no link, its last holder has just deleted it.
        if filelock.lock_descriptor(descriptor, blocking=False) and os.fstat(descriptor).st_nlink:
            _held.add(descriptor)
            return descriptor
        return None
    finally:
        if descriptor not in _held:
            os.close(descriptor)


def release(file: str, descriptor: int) -> None:
    """The file goes first, so that no one can lock it and then lose it. Windows deletes no open file."""
    deleted = _deleted(file)
    _held.discard(descriptor)
    os.close(descriptor)
    if not deleted and os.name == "nt":
        _deleted(file)


def sweep(file: str) -> bool:
    """Delete a lock file, unless it is held."""
    if (descriptor := take(file)) is not None:
        release(file, descriptor)
    return descriptor is not None


def _deleted(file: str) -> bool:
    with suppress(OSError):
        os.unlink(file)
        return True
    return False


def _let_go() -> None:
    """A forked child would keep its parent's runs locked after the parent had died."""
    while _held:
        os.close(_held.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go)

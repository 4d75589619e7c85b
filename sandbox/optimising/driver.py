"""Runs inside the sandbox, where it calls a user's Python scorer. It imports only the standard library.

Its report begins with a password, so nothing that a candidate prints can pass for it.
"""

import dataclasses
import json
import os
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple


@dataclasses.dataclass
class EvaluationResult:
    """What an evaluator imports from OpenEvolve, which need not be installed."""

    metrics: dict[str, Any]
    artifacts: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> "EvaluationResult":
        return cls(metrics)


class Score(NamedTuple):
    """What a fitness imports from us."""

    value: Any
    feedback: str = ""


def provide(name: str, **names: object) -> None:
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(names)


def load(path: str, name: str) -> Any:
    spec = spec_from_file_location(os.path.basename(path).removesuffix(".py"), os.path.abspath(path))
    assert spec and spec.loader, f"{path} is not a Python file."
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    module = sys.modules.setdefault(spec.name, module_from_spec(spec))
    spec.loader.exec_module(module)
    return getattr(module, name)


def evaluate(job: dict[str, Any]) -> dict[str, Any]:
    """As in OpenEvolve, the score is `combined_score`, or else the mean of the metrics that are numbers."""
    provide("openevolve", EvaluationResult=EvaluationResult)
    provide("openevolve.evaluation_result", EvaluationResult=EvaluationResult)
    result = load(job["scorer"], "evaluate")(os.path.abspath(job["program"]))
    metrics = getattr(result, "metrics", result)
    if not isinstance(metrics, dict):
        raise TypeError(f"evaluate() must return a dict of metrics, not {result!r:.200}.")
    numbers = [float(v) for v in metrics.values() if hasattr(v, "__float__") and not isinstance(v, bool)]
    if "combined_score" in metrics:
        numbers = [float(metrics["combined_score"])]
    said = {**metrics, **getattr(result, "artifacts", {})}
    lines = [f"{k}: {v.decode(errors='replace') if isinstance(v, bytes) else v}" for k, v in said.items()]
    return {"value": sum(numbers) / len(numbers) if numbers else {}, "feedback": "\n".join(lines)}


def end_if_it_reaches_out(event: str, arguments: tuple[Any, ...]) -> None:
    """A call to a server would fail here, and a file that it keeps would be lost. It might not say so."""
    path, _, flags = arguments if event == "open" else (0, "", 0)
    written = "" if isinstance(path, int) or not flags & (os.O_WRONLY | os.O_RDWR) else os.fsdecode(path)
    passing = written.startswith((os.environ["TMPDIR"], "/dev/")) or "__pycache__" in written
    if event in ("socket.connect", "socket.getaddrinfo") or (written and not passing):
        os._exit(1)


def call_fitness(job: dict[str, Any]) -> dict[str, Any]:
    provide("evothought", Score=Score, Candidate=SimpleNamespace)
    if job["trial"]:
        sys.addaudithook(end_if_it_reaches_out)
    score = load(job["scorer"], job["name"])(job["question"], SimpleNamespace(**job["candidate"]))
    if hasattr(score, "__await__"):
        import asyncio

        score = asyncio.run(score)
    value, feedback = score if isinstance(score, Score) else (score, "")
    value = {str(k): float(v) for k, v in value.items()} if isinstance(value, dict) else float(value)
    return {"value": value, "feedback": str(feedback or "")}


def main(job_file: str) -> None:
    with open(job_file, encoding="utf-8") as file:
        job = json.load(file)
    os.remove(job_file)
    out, password = os.dup(1), job.pop("password")
    try:
        found = call_fitness(job) if "name" in job else evaluate(job)
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        found = {"value": {}, "feedback": "".join(traceback.format_exception(type(error), error, frames))}
    found["feedback"] = found["feedback"][:50_000]
    os.write(out, f"\n{password}{json.dumps(found)}\n".encode())
    os._exit(0)  # A thread that the candidate left running must not hold up its score.


if __name__ == "__main__":
    main(sys.argv[1])

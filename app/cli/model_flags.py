"""The flags that every command with a model shares, and the models and parts that they make."""

import inspect
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evothought.cli.options import FitnessFlag, KindFlag, flag
from evothought.cli.terminal import tell
from evothought.state.errors import InputError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from evothought.engine.method import GivenParts
    from evothought.state.run import RunInfo


def _unsplit(names: list[str] | None) -> list[str] | None:
    """Typer splits a variable at each space, and a model's name may hold one."""
    whole = os.getenv("EVOTHOUGHT_MODEL", "")
    return [whole] if names and names == whole.split() else names


@dataclass(frozen=True)
class ModelFlags:
    base_url: Annotated[
        list[str] | None,
        flag(
            "base-url",
            "URL",
            "An OpenAI-compatible server. Repeat it for replicas, or once for each --model. "
            "Without one, a small CPU model.",
        ),
    ] = None
    model: Annotated[
        list[str] | None,
        flag(
            "model",
            "NAME",
            "The model, if the server lists several. Repeat it to deal the samples among models.",
            callback=_unsplit,
        ),
    ] = None
    api_key: Annotated[
        list[str] | None,
        flag("api-key", "KEY", "The server's key, or one for each --model in turn. Prefer the variable."),
    ] = None
    price: Annotated[
        list[str] | None,
        flag(
            "price",
            "IN,OUT",
            "Dollars a million tokens. Repeat it for each --model in turn, then the strong one, "
            "then the judge; `none` skips one.",
        ),
    ] = None
    concurrency: Annotated[int | None, flag("concurrency", "N", "The most calls in flight.", min=1)] = None
    retries: Annotated[int | None, flag("retries", "N", "Retries of a failed call.", min=0)] = None
    timeout: Annotated[float | None, flag("timeout", "SECONDS", "The longest silence from the server.")] = (
        None
    )
    context_window: Annotated[
        int | None, flag("context-window", "N", "The context length, if the server does not say.", min=1)
    ] = None
    extra_body: Annotated[
        str | None, flag("extra-body", "JSON", "More fields for each request. null removes one.")
    ] = None
    header: Annotated[
        list[str] | None,
        Option(
            "--header",
            metavar="'NAME: VALUE'",
            help="A header for each request. Repeatable, or one a line in EVOTHOUGHT_HEADER.",
            # Typer would split the variable at each space.
            callback=lambda given: given or os.getenv("EVOTHOUGHT_HEADER", "").splitlines(),
        ),
    ] = None
    ca_bundle: Annotated[
        str | None, flag("ca-bundle", "FILE", "Certificate authorities to trust, beside the system's.")
    ] = None
    judge_url: Annotated[str | None, flag("judge-url", "URL", "The server of a second model, to judge.")] = (
        None
    )
    judge_model: Annotated[str | None, flag("judge-model", "NAME", "The name of that model.")] = None
    judge_api_key: Annotated[str | None, flag("judge-api-key", "KEY", "The key of --judge-url.")] = None
    strong_url: Annotated[
        str | None, flag("strong-url", "URL", "The server of a stronger model, to ask when in doubt.")
    ] = None
    strong_model: Annotated[str | None, flag("strong-model", "NAME", "The name of that model.")] = None
    strong_api_key: Annotated[str | None, flag("strong-api-key", "KEY", "The key of --strong-url.")] = None
    python: Annotated[
        bool, Option("--python", envvar="EVOTHOUGHT_PYTHON", help="Let each sample run Python, in a sandbox.")
    ] = False
    kind: KindFlag = None
    fitness: FitnessFlag = None

    @property
    def embedded(self) -> bool:
        return not self.base_url

    @property
    def models_given(self) -> int:
        others = (self.strong_url or self.strong_model, self.judge_url or self.judge_model)
        return len(self.model or [None]) + sum(map(bool, others))

    def connect(self) -> Any:
        """A list only where there are several."""
        from evothought.servers.connect import connect

        names: list[Any] = self.model or [None]
        if self.embedded:
            tell(
                f"No --base-url, so this runs the embedded CPU model{f' {names[0]}' if names[0] else ''} "
                "with a small population. It is a demonstration: expect wrong answers.",
                style="yellow",
            )
        more = {"context_window": self.context_window, "extra_body": self._extra_body(), **self._shared()}
        models = [
            connect(self._urls(n), name, **self._credentials(n), **self._price(n), **more)
            for n, name in enumerate(names)
        ]
        return models if models[1:] else models[0]

    def parts_for(self, run: "RunInfo") -> "GivenParts":
        return replace(self, fitness=None).parts() | own if (own := self.confined(run)) else self.parts()

    def confined(self, run: "RunInfo") -> "GivenParts":
        """The fitness of a stored run of `optimize` is confined as it was there. Other runs get nothing."""
        from evothought.cli.user_code import confined

        if run.kind != "file" or not self.fitness:
            return {}
        beside = Path(self.fitness.rpartition(":")[0]).parent / run.kind_settings["path"]
        return {"fitness": confined("--fitness", self.fitness, beside, run.kind_settings["text"])}

    def parts(self) -> "GivenParts":
        from evothought.cli.user_code import load, load_kind

        parts: GivenParts = {"kind": load_kind(self.kind)} if self.kind else {}
        if self.fitness:
            parts["fitness"] = load("--fitness", self.fitness)
        if self.python:
            from evothought.sandbox.python import Python

            parts["tools"] = [Python()]
        if len(self.price or ()) > self.models_given:
            raise InputError("There are more of --price than there are models.")
        place = len(self.model or [None])
        if self.strong_url or self.strong_model:
            parts["strong"] = self._other(self.strong_url, self.strong_model, self.strong_api_key, place)
        if self.judge_url or self.judge_model:
            place = self.models_given - 1
            parts["judge"] = self._other(self.judge_url, self.judge_model, self.judge_api_key, place)
        return parts

    def _other(self, url: str | None, name: str | None, key: str | None, place: int) -> "BaseChatModel":
        from evothought.servers.connect import connect

        # The model server's key and headers never go to another server.
        credentials = {"api_key": key} if url else self._credentials(0)
        return connect(url or self._urls(0), name, **credentials, **self._price(place), **self._shared())

    def _urls(self, model: int) -> list[str] | None:
        urls, models = self.base_url or [], len(self.model or ())
        if models < 2 or len(urls) < 2:
            return urls or None
        if len(urls) != models:
            raise InputError("With several of --model, give one --base-url, or one for each in turn.")
        return [urls[model]]

    def _price(self, place: int) -> dict[str, Any]:
        text = [*(self.price or ()), *["none"] * (place + 1)][place]
        try:
            return {} if text.lower() == "none" else {"price": tuple(map(float, text.split(",")))}
        except ValueError:
            raise InputError(f"--price takes two numbers, such as 0.15,0.60, not {text!r:.80}.") from None

    def _shared(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("concurrency", "retries", "timeout", "ca_bundle")}
        return {name: value for name, value in given.items() if value is not None}

    def _credentials(self, model: int) -> dict[str, Any]:
        """A model with no key of its own gets the first one's, and the headers, only on the same server."""
        pairs = [line.partition(":") for line in self.header or ()]
        if not all(colon for _, colon, _ in pairs):
            raise InputError("--header takes 'NAME: VALUE'.")
        keys, at_home = self.api_key or [], self._urls(model) == self._urls(0)
        key = next(iter(keys[model:] or keys * at_home), None)
        headers = {name.strip(): value.strip() for name, _, value in pairs * at_home}
        return {"api_key": None if key == "none" else key, "headers": headers}

    def _extra_body(self) -> Any:
        try:
            body = json.loads(self.extra_body or "{}")
        except ValueError as error:
            raise InputError(f"--extra-body is not JSON: {error}.") from error
        if not isinstance(body, dict):
            raise InputError('--extra-body must be a JSON object, such as {"top_k": 20}.')
        return body


def with_model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each of `ModelFlags` as an option, and pass them to the command as its first argument."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = inspect.signature(ModelFlags).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        command(ModelFlags(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own, *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run

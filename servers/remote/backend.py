"""The engine's way to a remote server. It goes through LangChain only when someone is listening there."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any

from langchain_core.globals import get_llm_cache
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableBinding

from evothought.servers.backend import MAX_TOKENS, Backend
from evothought.servers.listeners import listeners
from evothought.servers.remote.model import WATCH, ServerModel
from evothought.servers.replies import ModelReply, from_completion
from evothought.servers.watch import Watch
from evothought.state.channels import Json
from evothought.state.messages import as_openai


class RemoteBackend(Backend):
    model: ServerModel
    _unobserved = False

    def __init__(self, model: ServerModel, bindings: Sequence[Any] = ()) -> None:
        super().__init__(model, bindings)
        self._server = model.server
        self.base_url, self.named = self._server.base_url, bool(self._name)
        self._only_fields_bound = not (model.cache or model.rate_limiter) and all(
            type(each) is RunnableBinding and not (each.config_factories or each.config.get("callbacks"))
            for each in bindings
        )

    def here(self) -> Backend:
        return self if self._observed() else self._direct

    async def reach(self) -> None:
        if not self._server.discovery.done:
            await self.limits.pace.retrying(self._server.discovery.ensure)

    async def name(self) -> str:
        if not self._name:
            await self.reach()
        return self._name

    async def context_window(self, *, images: bool) -> int | None:
        await self.reach()
        return self._server.window

    async def count_tokens(self, messages: Sequence[BaseMessage]) -> int | None:
        body = {"model": await self.name(), "messages": as_openai(messages)}
        body |= {name: value for name, value in self._fields[1].items() if name.startswith("chat_template")}
        return await self.limits.pace.retrying(lambda: self._server.discovery.count_tokens(body))

    async def _complete(self, messages: Sequence[BaseMessage], watch: Watch, sampling: Json) -> ModelReply:
        watch.tokens = 0  # A call that is cancelled while it waits for its turn has cost nothing.
        if not self._unobserved and self._observed():
            self.model.model_name = self._name
            before = WATCH.set(watch)
            try:
                return await super()._complete(messages, watch, sampling)
            finally:
                WATCH.reset(before)
        fields, extra = self._fields
        body = {**fields, "messages": as_openai(messages), **sampling, **extra}
        return from_completion(await self.limits.pace.retrying(lambda: self._server.complete(body, watch)))

    def _usual_reply_limit(self) -> int:
        return MAX_TOKENS

    @property
    def _name(self) -> str:
        return self.model.model_name or self._server.discovery.name

    @cached_property
    def _fields(self) -> tuple[Json, Json]:
        return self.model.fields(**self._bound)

    @cached_property
    def _direct(self) -> Backend:
        (direct := copy(self))._unobserved = True
        return direct

    def _observed(self) -> bool:
        """Whether a callback, a tracer, a cache or a wrapper has a part in this call."""
        listening = listeners(self.model.callbacks, self.model.verbose)
        return bool(listening or not self._only_fields_bound or get_llm_cache())

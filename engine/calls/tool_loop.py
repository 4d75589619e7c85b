"""A sample that runs tools: the model calls them, sees what they gave, and goes on until it answers."""

import re
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp

from evothought.answers.kind import Kind
from evothought.answers.short.kind import ShortAnswer
from evothought.answers.tool_calls.kind import ToolCalls
from evothought.engine.calls.caller import Caller
from evothought.engine.calls.checks import abridged
from evothought.engine.calls.flight import CalledOffError, Flight
from evothought.engine.calls.request import Request
from evothought.engine.calls.tasks import as_task
from evothought.servers.failures import NoToolsError
from evothought.state.calls import Call, turns_of
from evothought.state.channels import Json
from evothought.state.errors import MissingExtraError
from evothought.state.messages import whole_message
from evothought.state.records import Candidate

USE_PYTHON = (
    "\n\nUse Python to work this out or to check it: call the python tool, or write a ```python block and "
    "stop. You will be shown what it prints, and its variables are kept."
)
PYTHON_BLOCK = re.compile(r"```py.*?(?:```|\Z)", re.DOTALL | re.IGNORECASE)
LAST_TURN = "No more tools can be run. Give your final answer now."
NOT_RUN = "It was not run, as it came beside other calls. Make it again by itself."


class Session(Protocol):
    async def run(self, code: str) -> str: ...

    def recall(self, code: str, result: str) -> None: ...


@runtime_checkable
class Interpreter(Protocol):
    """A tool that runs `code` and keeps its variables through one sample, as `Python` does."""

    name: str

    async def ready(self) -> None: ...

    def session(self, seed: int) -> AbstractAsyncContextManager[Any]: ...

    def fenced(self, text: str) -> str | None: ...

    def up_to_output(self, text: str) -> str: ...


@dataclass(frozen=True)
class ToolLoop:
    """A sampler. Each call and each tool's result is a task inside the sample's, so none is repeated."""

    tools: Mapping[str, BaseTool]
    kind: Kind

    @property
    def interpreter(self) -> Interpreter | None:
        return next((tool for tool in self.tools.values() if isinstance(tool, Interpreter)), None)

    async def __call__(self, caller: Caller, flight: Flight) -> Json:
        calls: list[Call] = []
        most = flight.request.settings.max_turns
        async with AsyncExitStack() as stack:
            session = (
                await stack.enter_async_context(self.interpreter.session(flight.seed))
                if self.interpreter
                else None
            )
            for turn in range(1, most + 1):
                request = self._request(flight.request, calls, last=turn == most)
                call = Call.model_validate(await as_task(partial(self._ask, caller, flight, request, turn)))
                if turn < most:
                    call = await self._with_results(call, flight, session, calls)
                elif any(await self._written(call, flight, calls)):
                    call = call.but(status="cut_off", error="max_turns")  # Or the call would be its answer.
                calls.append(call)
                if not call.results:
                    break
        return {"calls": [call.stored() for call in calls]}

    def _request(self, first: Request, calls: Sequence[Call], *, last: bool) -> Request:
        """A server that enforces a schema lets no tool be called, so until the last turn it is only told."""
        own = [convert_to_openai_tool(tool) for tool in self.tools.values()]
        fields = first.fields | {"tools": [*first.fields.get("tools", ()), *own]}
        prompt, turns = first.prompt, [message for call in calls for message in messages_of(call)]
        if "response_format" in fields and self.kind.instruction not in prompt.text:
            prompt = prompt.followed_by(f"\n\n{self.kind.instruction}")
        if last:
            fields |= {} if "tools" in first.fields else {"tool_choice": "none"}
            turns += [HumanMessage(LAST_TURN)] * bool(calls)
        else:
            fields.pop("response_format", None)
        prompt = prompt.followed_by(USE_PYTHON) if self.interpreter else prompt
        return replace(first, prompt=prompt, fields=fields, turns=turns)

    async def _ask(self, caller: Caller, flight: Flight, request: Request, turn: int) -> Json:
        try:
            call = await caller.call(flight, request, turn)
        except NoToolsError:
            if not self.interpreter or len(self.tools) > 1 or "tools" in flight.request.fields:
                raise
            fields = {name: value for name, value in request.fields.items() if not name.startswith("tool")}
            call = await caller.call(flight, replace(request, fields=fields), turn)
        # Results are matched to calls by id, and some servers give none.
        made = tuple(each | {"id": each["id"] or f"call_{uuid.uuid4().hex[:24]}"} for each in call.tool_calls)
        return call.but(tool_calls=made).stored()

    async def _with_results(
        self, call: Call, flight: Flight, session: Session | None, earlier: Sequence[Call]
    ) -> Call:
        """A call with no results is the sample's reply."""
        theirs = {each.get("function", {}).get("name") for each in flight.request.fields.get("tools", ())}
        wanted = list(call.tool_calls)
        if not wanted and self.interpreter and (code := await self._fenced(call, earlier)):
            # What follows the code is the model's guess at its output, so it may as well be cut off.
            call = call.but(text=self.interpreter.up_to_output(call.text), message={}, status="ok")
            wanted = [{"name": "", "arguments": code}]
        elif not wanted:
            wanted, fault = await self._written(call, flight, earlier)
            if fault:
                return call.but(results=(f"Error: {fault}.",))
        if call.status != "ok" or all(each["name"] in theirs for each in wanted):
            return call
        results: list[str] = []
        for each in wanted:
            taken = call.results[len(results) :]
            given = NOT_RUN if each["name"] in theirs else next(iter(taken), None)
            results.append(await self._result(each, given, flight, session))
        return call.but(results=tuple(results))

    async def _written(
        self, call: Call, flight: Flight, earlier: Sequence[Call]
    ) -> tuple[list[dict[str, str]], str]:
        """The calls to our tools that the server left in the text, or else what is wrong with one.

        Beside an answer, a call that was made before is only being shown.
        """
        if call.status != "ok" or call.tool_calls:
            return [], ""
        theirs = flight.request.fields.get("tools", ())
        reader, reply = ToolCalls([*theirs, *self.tools.values()]), _as_reply(call)
        if fault := reader.fault(reply):
            return [], "" if theirs else fault
        made = (each for turn in earlier for each in reader.action(_as_reply(turn)).calls)
        action, known = reader.action(reply), {(each["name"], each["arguments"]) for each in made}
        ours = [each for each in action.calls if each["name"] in self.tools]
        shown = all((each["name"], each["arguments"]) in known for each in ours)
        if not ours or (shown and action.text and await self.kind.read(reply.but(text=action.text))):
            return [], ""
        return list(action.calls), ""

    async def _fenced(self, call: Call, earlier: Sequence[Call]) -> str | None:
        """Code is not run where it is the answer, or only shown beside an answer that tools have led to."""
        readable = call.status == "ok" or (call.status == "cut_off" and not call.error)
        if not (readable and self.interpreter and (code := self.interpreter.fenced(call.text))):
            return None
        whole, prose = (Candidate(id="", text=text) for text in (call.text, PYTHON_BLOCK.sub("", call.text)))
        if not isinstance(self.kind, ShortAnswer) and _is_in(code, await self.kind.read(whole)):
            return None
        answer, turns = self.kind.answer_of(prose.but(answer=await self.kind.read(prose))), turns_of(earlier)
        printed = re.compile(rf"(?<![\w.]){re.escape(answer or '')}(?!\w)")
        led_to = any(_is_in(code, str(each)) or printed.search("\n".join(each.results)) for each in turns)
        return None if answer and led_to else code

    async def _result(self, made: Json, given: str | None, flight: Flight, session: Session | None) -> str:
        """`given` is a result that needs no run, such as one that another run of an eval shares."""
        ran, code, work = False, None, None
        tool, described = self.tools.get(made["name"]), ToolCalls(list(self.tools.values()))
        reply = Candidate(id="", text="", tool_calls=({"id": "", **made},))
        if not made["name"]:
            code = made["arguments"]
        elif tool and await described.read(reply):
            arguments = whole_message("", described.action(reply).calls, {}).tool_calls[0]["args"]
            code = arguments["code"] if isinstance(tool, Interpreter) else None
            work = partial(_invoked, tool, arguments)
        else:
            given = given or f"Error: {described.fault(reply)}. The tools are: {', '.join(self.tools)}."
        run: Any = partial(session.run, code) if session and code is not None else work

        async def result() -> Json:
            nonlocal ran
            ran = given is None
            text = await _outcome(run, flight) if given is None else given
            return {"result": abridged(text, flight.request.settings.tool_output_chars) or "(no output)"}

        saved: str = (await as_task(result))["result"]
        if session and code is not None and not ran:
            session.recall(code, saved)
        return saved


def messages_of(call: Call) -> list[BaseMessage]:
    """A turn that ran tools, as the conversation holds it."""
    said = whole_message(call.text, call.tool_calls, call.message)
    if not call.tool_calls:
        return [said, HumanMessage("\n".join(f"Output:\n{each}" for each in call.results))]
    pairs = zip(call.tool_calls, call.results, strict=False)
    return [said, *(ToolMessage(text, tool_call_id=made["id"], name=made["name"]) for made, text in pairs)]


def _as_reply(call: Call) -> Candidate:
    return Candidate(id="", text=call.text, tool_calls=call.tool_calls)


def _is_in(code: str, text: str | None) -> bool:
    """Line by line, as a kind may lay a program out afresh, and drop its own assertions."""
    lines = {line.strip() for line in code.splitlines() if not line.startswith("assert")}
    return text is not None and all(line in text for line in lines)


async def _invoked(tool: BaseTool, arguments: Json) -> str:
    given = await tool.ainvoke({"type": "tool_call", "id": "call", "name": tool.name, "args": arguments})
    return str(given.text if isinstance(given, ToolMessage) else given)


async def _outcome(run: Callable[[], Awaitable[str]], flight: Flight) -> str:
    """A tool's error goes back to the model."""
    try:
        async with flight.until_cancelled():
            return await run()
    except (GraphBubbleUp, MissingExtraError):
        raise
    except CalledOffError:
        return "It was cancelled."
    except Exception as error:
        return f"Error: {error!r}"

"""The state of a run, as every phase sees it and every checkpoint stores it."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.graph import add_messages
from pydantic import Field, field_validator
from typing_extensions import TypedDict  # Studio asks Pydantic for schemas, which needs this one on 3.11.

from evothought.state import channels
from evothought.state.channels import Json
from evothought.state.errors import StoreError
from evothought.state.records import Candidate, Record, Result, Usage

FORMAT = 2
"""The version of all that a run stores. A change needs a migration and a fixture; see docs/formats.md."""

HALTS = frozenset({"solved", "call_budget", "token_budget", "time_budget", "no_answer"})
"""The stop reasons after which no call is made. The others only end the loop of generations."""


class Turn(Record):
    role: Literal["system", "user", "assistant"]
    text: str
    images: tuple[str, ...] = ()


class Problem(Record):
    """What was asked. Images are keys into the run's attachments."""

    question: str
    images: tuple[str, ...] = ()
    context: tuple[Turn, ...] = ()
    """The system prompt and the earlier turns."""
    verbatim: bool = False
    """Whether calls for a solution send the run's `messages` as they came, in place of these turns."""

    @property
    def all_images(self) -> tuple[str, ...]:
        return (*(key for turn in self.context for key in turn.images), *self.images)


class RunInfo(Record):
    """What is needed to rebuild the graph that made a run."""

    format: int
    method: str
    settings: Json
    model: str
    base_url: str | None = None
    parts: tuple[str, ...] = ()
    """The Python objects that it was given (`fitness`, `judge`, …), which cannot be stored."""
    kind: str = ""
    """Empty where the kind follows from the setting `free_form`."""
    kind_settings: Json = Field(default_factory=dict)


class Clock(Record):
    step: int = 0
    """Phases so far, which seeds derive from. LangGraph's own count goes on across a thread's questions."""
    seconds: float = 0.0
    """Time spent working; a pause between two phases is not counted."""
    failing: bool = False
    """Whether every call of the last phase that made any failed."""
    barren: int = 0
    """Generations in a row that gave no answer."""
    judged: bool = False
    """Whether a call has gone to the judge."""
    generation: int = 0
    visits: dict[str, int] = Field(default_factory=dict)
    """How often each stage has run since that generation began, which ends a loop that breeds nothing."""


def check_format(run: Mapping[str, Any]) -> None:
    if run["format"] > FORMAT:
        raise StoreError(
            f"This run was stored in format {run['format']} by a newer evothought; "
            f"this release reads formats up to {FORMAT}. Upgrade evothought to open it."
        )


class State(Record):
    run: RunInfo
    problem: Problem
    population: tuple[Candidate, ...] = ()
    """The living candidates. Earlier generations are in earlier checkpoints."""
    offspring: tuple[Candidate, ...] = ()
    """Children of phases that ran side by side, until the next phase takes them in."""
    generation: int = 0
    notes: Json = Field(default_factory=dict)
    """What one phase leaves for another: a reference answer, a critique, a tree's rewards."""
    final: Candidate | None = None
    """The solution to return, where that is not the first of the population."""
    votes: dict[str, int] | None = None
    """The vote that chose the answer, if one did."""
    tied: bool = False
    consensus: str | None = None
    """The answer that the vote put together from several, if it did."""
    opening: tuple[tuple[str | None, int], ...] = ()
    """The answer and tokens of each first sample. Later generations copy each other, so show less."""
    counted_as: dict[str, str] = Field(default_factory=dict)
    """The answers that the last vote counted under another spelling. A reader then needs no rules."""
    stop_reason: str = ""
    usage: Usage = Field(default_factory=Usage)
    clock: Clock = Field(default_factory=Clock)
    warnings: tuple[str, ...] = ()

    @field_validator("run", mode="before")
    @classmethod
    def _known_format(cls, run: Any) -> Any:
        if isinstance(run, Mapping):
            check_format(run)
        return run

    def sources(self) -> dict[str, str]:
        """The texts that a saved prompt may refer to instead of copying them."""
        return {
            "question": self.problem.question,
            **{name: value for name, value in self.run.settings.items() if isinstance(value, str)},
            **{f"notes.{name}": value for name, value in self.notes.items() if isinstance(value, str)},
            **{candidate.id: candidate.text for candidate in (*self.population, *self.offspring)},
            **{f"{c.id}.feedback": c.feedback for c in (*self.population, *self.offspring) if c.feedback},
        }


class Channels(TypedDict, total=False):
    """`State` as the graph holds it, in plain JSON, beside the run's input, output and images."""

    run: Json
    problem: Json
    population: list[Json]
    offspring: Annotated[list[Json], operator.add]
    generation: Annotated[int, channels.larger]
    notes: Annotated[Json, channels.merge_notes]
    final: Json | None
    votes: dict[str, int] | None
    tied: bool
    consensus: Annotated[str | None, channels.latest]
    opening: Annotated[list[Any], channels.latest]
    counted_as: Annotated[dict[str, str], channels.latest]
    stop_reason: Annotated[str, channels.latest]
    usage: Annotated[Json, channels.add_counts]
    clock: Annotated[Json, channels.later]
    warnings: Annotated[list[str], channels.add_warnings]

    question: Annotated[str, EphemeralValue]
    images: Annotated[list[Any], EphemeralValue]
    messages: Annotated[list[AnyMessage], add_messages]
    result: Annotated[Result | None, channels.ResultChannel]
    attachments: Annotated[dict[str, Json], UntrackedValue(dict, guard=False)]


class Input(TypedDict, total=False):
    """A question with any images, or a conversation, or a conversation and then a question."""

    question: str
    images: list[Any]
    messages: Annotated[list[AnyMessage], add_messages]


class Output(TypedDict):
    result: Result
    messages: Annotated[list[AnyMessage], add_messages]

"""The state of a run, as every phase sees it and every checkpoint stores it."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.graph import add_messages
from pydantic import Field, model_validator
from typing_extensions import TypedDict  # Studio asks Pydantic for schemas, which needs this one on 3.11.

from evothought.state import channels
from evothought.state.channels import Json
from evothought.state.migrations import upgraded_state
from evothought.state.records import Candidate, Record, Result, Usage

UNVOTED = "unvoted"
"""The stop reason of a run whose first sample needed no vote."""
HALTS = frozenset(
    {"solved", "call_budget", "token_budget", "cost_budget", "time_budget", "no_answer", UNVOTED}
)
"""The stop reasons after which no call is made. The others only end the loop of generations."""


Role = Literal["model", "judge", "strong"]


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


class StoredModel(Record):
    role: Role = "model"
    name: str
    base_url: str | None = None
    price: tuple[float, ...] | None = None
    """As the user gave it."""


class RunInfo(Record):
    """What is needed to rebuild the graph that made a run."""

    format: int
    method: str
    settings: Json
    models: tuple[StoredModel, ...]
    """Those with the role "model" come first."""
    parts: tuple[str, ...] = ()
    """The Python objects that it was given (`fitness`, `judge`, …), which cannot be stored."""
    kind: str = ""
    """Empty where none was named."""
    kind_settings: Json = Field(default_factory=dict)
    forked_from: str = ""
    checks_last: bool = False
    """Whether a race checks its samples only once it has ended."""

    @property
    def model(self) -> str:
        """The names of those that the population is dealt among."""
        return " + ".join(model.name for model in self.models if model.role == "model")

    @property
    def base_url(self) -> str | None:
        return self.models[0].base_url


class Clock(Record):
    step: int = 0
    """Phases so far, which seeds derive from. LangGraph's own count goes on across a thread's questions."""
    seconds: float = 0.0
    """Time spent working; a pause is not counted. Of an interrupted phase, only its saved calls are known."""
    failing: bool = False
    """Whether every call of the last phase that made any failed."""
    barren: int = 0
    """Generations in a row that gave no answer."""
    judged: bool = False
    """Whether a call has gone to the judge."""
    generation: int = 0
    visits: dict[str, int] = Field(default_factory=dict)
    """How often each stage has run since that generation began, which ends a loop that breeds nothing."""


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
    opening: tuple[tuple[str | None, int], ...] = ()
    """The answer and tokens of each first sample. Later generations copy each other, so show less."""
    counted_as: dict[str, str] | None = Field(default_factory=dict)
    """The answers that the last vote counted under another spelling, or None if that was not kept."""
    stop_reason: str = ""
    usage: Usage = Field(default_factory=Usage)
    clock: Clock = Field(default_factory=Clock)
    warnings: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, values: Any) -> Any:
        stored = isinstance(values, Mapping) and isinstance(values.get("run"), Mapping)
        return upgraded_state(values) if stored else values

    def sources(self) -> dict[str, str]:
        """The texts that a saved prompt may refer to instead of copying them."""
        return {
            "question": self.problem.question,
            **{name: value for name, value in self.run.settings.items() if isinstance(value, str)},
            **{f"notes.{name}": value for name, value in self.notes.items() if isinstance(value, str)},
            **{candidate.id: candidate.text for candidate in (*self.population, *self.offspring)},
            **{f"{c.id}.feedback": c.feedback for c in (*self.population, *self.offspring) if c.feedback},
            **{f"{c.id}.work": c.work for c in (*self.population, *self.offspring) if c.turns},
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
    opening: Annotated[list[Any], channels.latest]
    counted_as: Annotated[dict[str, str], channels.latest]
    stop_reason: Annotated[str, channels.latest]
    usage: Annotated[Json, channels.add_usage]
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

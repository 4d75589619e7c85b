"""The step that has not ended, from the calls that it has saved. So it is the same whoever runs it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from evothought.answers.rules import Rules
from evothought.answers.vote import Tally
from evothought.engine.runs.records import Run
from evothought.engine.runs.resuming import stored_method
from evothought.graphs.adaptive_vote import Racing
from evothought.nodes.maths.race_rules import ABSTAINS, Finished, Standing
from evothought.state.calls import seconds_of
from evothought.state.errors import InputError
from evothought.state.records import Candidate
from evothought.viewer.views.counting import acting, kind_of, tally


@dataclass(frozen=True)
class Live:
    replies: list[Candidate]
    """In order of arrival. The id of each is the number of its call, as it is not yet a candidate."""
    votes: Tally
    standings: list[Standing]
    """Of a race, after each reply."""

    @property
    def weights(self) -> list[float]:
        return self.standings[-1].weights[:, 0].tolist() if self.standings else [1.0] * len(self.replies)


async def live(run: Run) -> Live | None:
    """None if no solution has arrived, or if only the user's own code could read one."""
    last = run.checkpoints[-1]
    if run.result or "extract" in last.state.run.parts or not (kind := kind_of(run)):
        return None
    numbered = enumerate(last.calls, 1)
    samples = [list(turns) for _, turns in groupby(numbered, key=lambda each: (each[1].phase, each[1].slot))]
    replies = []
    for turns in sorted(samples, key=lambda turns: turns[-1][1].ended):
        number, call = turns[-1]
        if call.solves and call.delivered and (call.phase, call.slot) in last.ended:
            reply = Candidate(
                id=f"{last.number}.{number}",
                text=call.text,
                tool_calls=call.tool_calls,
                tokens=sum(turn.completion_tokens for _, turn in turns),
                cut_off=call.status == "cut_off",
            )
            replies.append(acting(kind, await Rules(kind).read(reply, lambda _: None)))
    if not replies:
        return None
    votes = await tally(kind, replies)
    return Live(replies, votes, _standings(run, replies, votes))


def seconds_worked(run: Run) -> tuple[float, float]:
    """The run's time up to its last sign of life, and the Unix time of that."""
    last = run.checkpoints[-1]
    saved = run.updated.timestamp() if run.updated else 0.0
    until = max([saved, *(call.ended for call in last.calls)])
    return last.state.clock.seconds + seconds_of(last.calls, saved), until


def _standings(run: Run, replies: Sequence[Candidate], votes: Tally) -> list[Standing]:
    """A bar lacks the little that calls in flight add to it. A user's fitness or rules make another race."""
    info, method = run.checkpoints[-1].state.run, None
    with suppress(InputError):
        method = stored_method(info, None)
    if (
        not isinstance(method, Racing)
        or "race" not in run.next
        or {"fitness", "key", "equivalence"} & {*info.parts}
    ):
        return []
    answers, tokens = np.full((len(replies), 1), ABSTAINS), np.array([[c.tokens] for c in replies], float)
    for members in votes.camps:
        answers[list(members)] = min(members)
    rule, running, limit = method.stopping_rule(), np.zeros((0, 1)), run.settings["population"]
    counts = range(1, len(replies) + 1)
    return [rule.judge(Finished(answers[:count], tokens[:count]), running, limit) for count in counts]

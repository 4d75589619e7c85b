"""What a user should know of a phase's calls, with the remedy."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evothought.state.calls import Call


def call_warnings(phase: str, calls: Sequence[Call]) -> Iterator[str]:
    for error, count in sorted(Counter(call.error for call in calls if call.status == "failed").items()):
        yield f"{phase}: {count} of {len(calls)} calls failed. {error}"
    for cause in sorted({call.error for call in calls if call.status == "cut_off"} - {"low_confidence"}):
        if cause == "max_turns":
            yield f"{phase}: some samples called a tool in their last turn (max_turns), so they abstain."
        elif cause:
            yield f"{phase}: the server ended some replies with '{cause}', so they abstain."
        else:
            yield f"{phase}: some replies ran out of tokens (max_tokens, or the context), so they abstain."
    for thought in sorted({bool(call.thinking) for call in calls if call.status == "ok" and call.empty}):
        yield f"{phase}: some replies " + (
            "came only in the reasoning field, so they abstain. Check that the server's reasoning parser "
            "(--reasoning-parser in vLLM, --reasoning-format in llama.cpp) suits this model."
            if thought
            else "were empty, so they abstain. Check the server's chat template, and any stop strings."
        )
    if any(call.shown is not None for call in calls):
        yield (
            f"{phase}: a prompt was shortened to fit the context. Solutions that repeat an answer were "
            "dropped first, and then the longest were cut to their endings."
        )

"""The answer in a reply's boxes: the last one, or several that are listed together."""

import re

from evothought.answers.replies import Box
from evothought.answers.short.forms import read

_MOST = 20
_GAP = 80
_MARKUP = re.compile(r"\\(?:text|mathrm)\b|\\q?quad|\\[()\[\] ,;]|\\\\|[$*{}&]")
_NAME = re.compile(r"(?<![\w\\^])(\\?[A-Za-z]+(?:_\w)?) ?= ?\Z")
_JOINER = r"(?:[,;，；、和或与]|或者|\b(?:and|or|et|ou|und|oder|y|o|и|или)\b)"
_LISTED = re.compile(rf"\s*(?:{_JOINER}\s*)+|[ \t]*|[\s,]*\n[ \t]*-\s*")
_PART = re.compile(
    r"\.?\s*(?:and )?(?:Part )?(?:\(?(?:[b-h]|ii+|iv)\)|\([2-9]\)|[b-h]:)[^.\n]*", re.IGNORECASE
)
_CLAUSE = re.compile(rf"[^.\n]*{_JOINER}[^.\n]*")
# What follows these replaces the box before, or is worked out from it.
_MOVES_ON = re.compile(
    r"\b(?:no|not|wrong|should|wait|actually|rather|instead|sorry|oops|mean|correct\w*|but|so|thus|then|therefore|hence|which"
    r"|that|i\.e|equivalently|approximately|about|simpl\w+|giv\w+|gets?|\w+ing|answer|final\w*|total|step|option"
    r"|choice)\b|[=≈\d即]|\\approx|\\Rightarrow|\\implies|所以|因此|不对|答案",
    re.IGNORECASE,
)


def boxed_answer(text: str, boxes: list[Box]) -> str:
    """`x = \\boxed{-2}` or `x = \\boxed{4}` gives `-2, 4`. Parts with labels keep their order."""
    if len(boxes) == 1:
        return boxes[0].content
    parts: list[tuple[str, str]] = []
    labelled = False
    for index in range(len(boxes) - 1, -1, -1):
        box, before = boxes[index], boxes[index - 1].end if index else 0
        gap = _MARKUP.sub("", text[max(before, box.start - _GAP) : box.start])
        name = _NAME.search(gap)
        parts.insert(0, (name[1] if name else "", box.content))
        gap = gap[: name.start()] if name else gap
        if not index or box.start - before > _GAP or len(parts) > _MOST:
            break
        if not (_LISTED.fullmatch(gap) or (gap.isspace() and (name or read(box.content).name))):
            if not (_PART.fullmatch(gap) or (_CLAUSE.fullmatch(gap) and not _MOVES_ON.search(gap))):
                break
            labelled |= bool(re.search(rf"{_JOINER}.*\w|^\W*\w+[):]", gap, re.DOTALL))
    named = len({name.partition("_")[0] for name, _ in parts}) > 1 and all(name for name, _ in parts)
    items = [f"{name} = {content}" if named else content for name, content in parts]
    if len(set(map(_meaning, items))) == 1:
        return boxes[-1].content
    return f"({', '.join(items)})" if labelled and not named else ", ".join(items)


def _meaning(item: str) -> object:
    """The same answer twice, as in `1/2` or `0.5`, is one answer."""
    form = read(item)
    return form.value if form.is_exact else form.text

"""The markup of a reply: its thinking and its boxes. Each parser is one pass over the text."""

import re
from typing import NamedTuple

# A mark in quotes or backticks is being talked about. That is checked second, so that `re` can skip ahead.
_OPENS = re.compile(
    r"""[<\[◁](?<![`"'].)(?:(?<=\[)THINK\]|(?<=◁)think▷|(?<=<)(?:(?:\w{1,8}:|\|)?think(?:ing)?\|?>
    |\|(?:begin_of_thought|START_THINKING)\|>|\|channel\|>analysis<\|message\|>|\|channel>thought))""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOSES = re.compile(
    r"""(?:<\|?/(?:\w{1,8}:|\|)?think(?:ing)?\|?>|\[/THINK\]|◁/think▷|<channel\|>
    |<\|(?:end_of_thought|END_THINKING)\|>|\.\.\.done\ thinking\.
    |<\|channel\|>final\ ?(?:<\|constrain\|>\w{1,9})?<\|message\|>|\[BEGIN\ FINAL\ RESPONSE\])(?!`(?!`))""",
    re.IGNORECASE | re.VERBOSE,
)
# These are ordinary words too, so they mark thinking only at the very start. The last is harmony's
# channels, as a server that drops special tokens leaves them.
_OPENING = re.compile(
    r"\s*+(?:<(thoughts?|reasoning|scratchpad|analysis)>(.*?)</\1>|analysis(.*?)assistantfinal)",
    re.IGNORECASE | re.DOTALL,
)
_TURN = (
    r"<\|(?:end|return|im_end|eot_id|endoftext|(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>"
    r"|<\|start\|>assistant|<end_of_turn>|<｜end▁of▁sentence｜>|\[END FINAL RESPONSE\]"
)
_TURN_OPENS = re.compile(rf"(?:{_TURN})*+")
_TURN_ENDS = re.compile(rf"(?:(?:{_TURN})\s{{0,4}}){{0,4}}\Z")
_TURN_CHARS = 110
"""Four of the longest marks."""

_BOX = r"\\(?:boxed|fbox|framebox)"
_BRACES = re.compile(
    rf"(?P<open>{_BOX}\s*+\{{|<\|begin_of_box\|>)|(?P<close>\}}|<\|end_of_box\|>)|(?P<brace>\{{)"
    r"|\\boxed +(?P<bare>-?\d+(?:\.\d+)?|[A-Za-z])(?=\.?(?:[$\n]|\\[)\]]|\Z)|[.,] )|\\\\(?!boxed)|\\[{}]"
)
_FIRST_BOX = re.compile(rf"{_BOX}|<\|begin_of_box")
_VISIBLE = re.compile(r"\S")


def split_thinking(content: str, reasoning: str = "") -> tuple[str, str]:
    """Return a reply's (thinking, text). `reasoning` is thinking that the server has already set apart.

    Everything before the last closing mark is thinking, since some chat templates write the opening one
    themselves. So is everything after an opening mark that never closes.
    """
    if not (reasoning or _may_have_marks(content)):
        return "", content.strip()
    *closed, rest = _at_closing_marks(content)
    text, *unclosed = _OPENS.split(rest)
    parts = [reasoning, *(part for thought in closed for part in _OPENS.split(thought)), *unclosed]
    thoughts = dict.fromkeys(map(_trimmed, parts))
    return "\n\n".join(filter(None, thoughts)), _trimmed(text)


def after_thinking(content: str) -> str:
    """The text after the last closing mark, without the tokens that end a turn."""
    return _trimmed(_at_closing_marks(content)[-1]) if _may_have_marks(content) else content.strip()


def _may_have_marks(content: str) -> bool:
    """Many times quicker than the patterns."""
    return (
        "<" in content
        or "[" in content
        or "◁" in content
        or "..." in content
        or bool(_OPENING.match(content))
    )


def _at_closing_marks(content: str) -> list[str]:
    if opening := _OPENING.match(content):
        return [opening[2] or opening[3] or "", *_CLOSES.split(content[opening.end() :])]
    return _CLOSES.split(content)


def _trimmed(text: str) -> str:
    text = text.strip()
    opens, tail = _TURN_OPENS.match(text), text[-_TURN_CHARS:]
    ends = _TURN_ENDS.search(text, len(text) - len(tail)) if "<" in tail or "[" in tail else None
    return text[opens and opens.end() : ends and ends.start()].strip()


class Box(NamedTuple):
    """Where a box starts and ends in the text, and what it holds."""

    start: int
    end: int
    content: str


def boxes(text: str) -> list[Box]:
    """The complete, non-empty boxes, in order; of nested boxes, the innermost."""
    found: list[Box] = []
    opened: list[re.Match[str]] = []
    first = _FIRST_BOX.search(text)
    for token in _BRACES.finditer(text, first.start()) if first else ():
        if token.lastgroup in ("open", "brace"):
            opened.append(token)
        elif token.lastgroup == "bare":
            found.append(Box(*token.span(), token["bare"]))
        elif token.lastgroup == "close" and opened and (box := opened.pop()).lastgroup == "open":
            innermost = not found or found[-1].start < box.start()
            if innermost and _VISIBLE.search(text, box.end(), token.start()):
                found.append(Box(box.start(), token.end(), text[box.end() : token.start()].strip()))
    return found


def last_box(text: str) -> str | None:
    found = boxes(text)
    return found[-1].content if found else None

"""Reading one cell as text, options, images or a gold answer. An `InputError` here lacks only the row."""

import ast
import base64
import json
import math
import re
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from evothought.answers import extract_answer
from evothought.answers.replies import last_box
from evothought.answers.short.choices import named_letter
from evothought.answers.short.notation import clean
from evothought.answers.structured.schemas import MalformedError, from_text
from evothought.evals.reading.json_rows import DECODER, Number
from evothought.state.channels import Json
from evothought.state.errors import InputError

_GOLD_CHARS = 1000
_GOLD_WORDS = 30
# In JSON a lone backslash turns `\frac` into a form feed and "rac". MATH-Vision has such a gold answer.
_SWALLOWED = re.compile(r"[\f\x08](?=[a-z]{2})|\t(?=imes\b|heta\b|ext\{)|\r(?=ight\b)")
_ESCAPES = {"\f": r"\f", "\b": r"\b", "\t": r"\t", "\r": r"\r"}
_SPREADSHEET_DAMAGE = re.compile(
    r"#(?:N/A|[A-Z/0]+[!?])|#+|\d\d?-(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)|nan|NaN"
)


def text_of(cell: Any, role: str) -> str:
    """A cell's text; empty for a missing value."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"the {role} must be text or a number, not {type(cell).__name__}")
    text = _SWALLOWED.sub(lambda match: _ESCAPES[match[0]], str(cell))
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"the {role} holds half of a Unicode surrogate pair")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def list_of(cell: Any, role: str) -> list[Any]:
    """A list, or one written in a cell as JSON, as Python prints it, or with `|` or lines between items."""
    if isinstance(cell, list):
        return cell
    text = text_of(cell, role)
    if not (text.startswith("[") and text.endswith("]")):
        return re.split(r"\n" if "\n" in text else r"\|", text) if text else []
    try:
        return list(ast.literal_eval(text) if text.startswith("['") else DECODER.decode(text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(f'cannot read the {role} {text[:60]!r}; write a list such as ["a", "b"]') from error


def json_of(cell: Any) -> Any:
    """A cell's JSON, with its numbers as numbers."""
    try:
        return _numbered(cell)
    except (RecursionError, MalformedError) as error:
        raise InputError("its JSON is too deep, or holds a value that JSON cannot") from error


def _numbered(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key: _numbered(item) for key, item in cell.items()}
    if isinstance(cell, list):
        return list(map(_numbered, cell))
    return from_text(cell if isinstance(cell, Number) else json.dumps(cell, default=str))


def conversation_of(cell: list[Any]) -> tuple[Json, ...]:
    """OpenAI's messages. BFCL puts each turn's in a list of their own."""
    if all(isinstance(turn, list) for turn in cell):
        if len(cell) != 1:
            raise InputError(f"the question has {len(cell)} turns, and an eval grades one")
        cell = cell[0]
    if not (cell and all(isinstance(message, dict) and "role" in message for message in cell)):
        raise InputError("the question must be text, or a list of messages with `role` and `content`")
    return tuple(json_of(cell))


def options_of(cell: Any) -> tuple[str, ...]:
    if isinstance(cell, dict):  # {"A": …, "B": …}, or ARC's {"text": […], "label": […]}
        cell = cell.get("text") or [cell[key] for key in sorted(cell) if cell[key] is not None]
    options = [" ".join(text_of(option, "option").split()) for option in list_of(cell, "choices")]
    if len(options) == 1 or len(options) > len(ascii_uppercase) or not all(options):
        raise InputError("there must be 2 to 26 choices, none empty, as a list or with '|' between them")
    labels = [
        re.fullmatch(rf"\(?{letter}[.):] (.+)", option)
        for letter, option in zip(ascii_uppercase, options, strict=False)
    ]
    return tuple(label[1] for label in labels if label) if all(labels) else tuple(options)


def gold_letter(gold: str, choices: tuple[str, ...], text_first: bool = False) -> str | None:
    """The option that a gold answer names, by its letter or its text."""
    text, options = clean(gold), [clean(choice[:2000]) for choice in choices]
    letter = named_letter(text, len(choices))
    if text in options and (text_first or text != letter):
        return ascii_uppercase[options.index(text)]
    folded = [option.casefold() for option in options]
    for spelt in (folded, [option.lstrip("$€£¥ ") for option in folded]):  # A gold answer of 6, for $6.
        if not letter and spelt.count(text.casefold()) == 1:
            return ascii_uppercase[spelt.index(text.casefold())]
    return letter


def images_of(cell: Any, folder: Path) -> tuple[Path | bytes, ...]:
    cells = [cell] if isinstance(cell, dict | bytes) else list_of(cell, "image")
    return tuple(_image(each, folder) for each in cells if each)


def _image(cell: Any, folder: Path) -> Path | bytes:
    if isinstance(cell, dict):  # As `datasets` stores an image.
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, bytes):
        return cell
    if not isinstance(cell, str) or "\0" in cell or re.match("https?://", cell):
        raise InputError("an image must be the path of a local file, a data: URL or bytes")
    if not cell.startswith("data:"):
        return folder / cell.strip().replace("\\", "/")
    try:
        return base64.b64decode(cell.partition(",")[2], validate=True)
    except ValueError as error:
        raise InputError("the image's data: URL is not valid base64") from error


def gold_of(cell: Any, *, worked: bool, decimal_comma: bool) -> str | None:
    """The gold answer in a cell, which may be a worked solution. One that could never be met is refused."""
    items = cell if isinstance(cell, list) else [cell]
    text = ", ".join(text_of(item, "answer") for item in items)
    if not text:
        return None
    if not worked and text.isascii() and text.isdecimal() and len(text) <= _GOLD_CHARS:
        return text
    gold = text
    if worked or "####" in text or "\n" in text:
        stated = extract_answer(text)
        if stated is None and worked:
            raise InputError(r"the solution has no final answer; add a \boxed{} or an 'answer' column")
        gold = stated or text
    elif text.count("\\boxed") == 1:
        gold = last_box(text) or ""
    if decimal_comma and re.fullmatch(r"-?\d+,\d+", gold) and not re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", gold):
        problem = f"is ambiguous; write {gold.replace(',', '.')} or {gold.replace(',', ', ')}"
    elif _SPREADSHEET_DAMAGE.fullmatch(gold):
        problem = "looks like a spreadsheet's error or date; format the column as text and enter it again"
    elif len(gold) > _GOLD_CHARS or len(re.findall(r"(?<!\S)[^\W\d]{2,}", gold)) > _GOLD_WORDS:
        problem = r"is too long to be a final answer; give only the answer, or put it in \boxed{}"
    elif not clean(gold).strip("{}?-") and gold not in ("-", "{}"):
        problem = "holds no answer; leave the cell empty if there is none"
    elif last_box(rf"\boxed{{{gold}}}") != gold and not _boxes_balance(gold):
        problem = "has unbalanced braces"
    else:
        return gold
    raise InputError(f"the gold answer {text[:60]!r} {problem}")


def _boxes_balance(gold: str) -> bool:
    return "\\boxed" in gold and gold.count("{") == gold.count("}")

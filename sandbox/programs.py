"""Finding the program in a reply."""

import ast
import io
import re
import textwrap
from collections.abc import Collection, Iterator
from contextlib import suppress

from evothought.sandbox.source import FUNCTION, parse

OPENING = re.compile(r"(?m)^([ \t]*+)(?:[^`\n]*+(?=```)|(?=~~~))(`++|~++)[ \t]*+([\w+#-]*+)[^`\n]*+\n")
PYTHON = ("", "python", "python3", "py")
CODE_BEGINS = re.compile(r"\s*+(?:(?:async def|def|class|import|from) \w|[@#\"']|\w++ *=)")
USES_SOLUTION = re.compile(r"(?m)^(?:from|import) solution\b")
RETURNS = re.compile(r"(?m)^[ \t]*+return\b")
FUTURE = re.compile(r"(?m)^from __future__ import .*\n")


def program_in(reply: str, wanted: Collection[str] = (), starter: str = "") -> str | None:
    """The block that defines most of the wanted names. Of equals the last, as a reply may correct itself."""
    blocks = [block for block in code_blocks(reply) if not USES_SOLUTION.search(block)]
    bare = (CODE_BEGINS.match(reply) and FUNCTION.search(reply)) or (starter and RETURNS.search(reply))
    if not blocks and not bare:
        return None

    def merit(block: str) -> tuple[int, bool, int]:
        names = {name for name in FUNCTION.findall(block) if not name.lower().startswith("test")}
        solves = bool(names or RETURNS.search(block))
        return len(names & set(wanted)), solves, 0 if solves else len(block)

    return _without_self_tests(_completed(max(reversed(blocks or [reply]), key=merit), starter)).strip()


def code_blocks(text: str) -> Iterator[str]:
    """The Python in a text's fences. A block ends at a fence as long as its own, and no deeper."""
    position = 0
    while opening := OPENING.search(text, position):
        indent, fence, language = opening.groups()
        run = f"{fence[0]}{{{len(fence)},}}+"
        closing = re.compile(rf"(?m)^[ \t]{{0,{len(indent) + 3}}}{run}[ \t]*+\r?$|(?<=[^\s`~]){run}\s*+\Z")
        end = closing.search(text, opening.end())
        block, position = text[opening.end() : end and end.start()], end.end() if end else len(text)
        if language.lower() in PYTHON and block.strip():
            yield re.sub(rf"(?m)^{indent}", "", block.replace("\r\n", "\n")).lstrip("\n")


def fenced(program: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", program)), default=0))
    return f"{fence}python\n{program}\n{fence}"


def _without_self_tests(program: str) -> str:
    """A model's own assertion may be wrong. Left in, it stops a right program from being imported."""
    try:
        statements = parse(program).body if "assert" in program else []
    except SyntaxError:
        return program
    own, dropped, needed = set(FUNCTION.findall(program)), set[int](), set[int]()
    for node in statements:
        tests = isinstance(node, ast.Assert) and any(getattr(n, "id", None) in own for n in ast.walk(node))
        (dropped if tests else needed).update(range(node.lineno - 1, node.end_lineno or 0))
    dropped -= needed
    lines = io.StringIO(program, newline="")  # These are Python's own line ends, unlike `splitlines`.
    return "".join(line for number, line in enumerate(lines) if number not in dropped)


def _completed(block: str, starter: str) -> str:
    """A function takes the place of the starter's last, and a body follows it."""
    flush, stubs = textwrap.dedent(block), list(FUNCTION.finditer(starter))
    if stubs and stubs[-1][1] in FUNCTION.findall(flush):
        starter = re.sub(r"(?m)(?:^@.*\n)*\Z", "", starter[: stubs[-1].start()])
    elif stubs and (block[0] in " \t" or not FUNCTION.search(block)):
        return _with_body(f"{starter.rstrip()}\n", block)
    if starter.strip() in flush:
        return flush
    return f"{''.join(FUTURE.findall(flush))}{starter.strip()}\n\n\n{FUTURE.sub('', flush)}"


def _with_body(head: str, body: str) -> str:
    """A body may come indented, flush left, or with only its first line stripped."""
    for program in (head + body, f"{head}    {body}", head + textwrap.indent(body, "    ")):
        with suppress(SyntaxError):
            if parse(program).body[-1].lineno <= head.count("\n"):
                return program
    return head + body

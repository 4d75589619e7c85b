"""The one HTML page, with its scripts and styles inside. Given data, it needs no server."""

import hashlib
import json
import math
import secrets
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from pydantic_core import to_json

STATIC = Path(__file__).with_name("static")
SCRIPTS = ("d3.min.js", "plot.umd.min.js", "temml.min.js")
LIBRARIES = {"preact": "preact.mjs", "preact/hooks": "hooks.mjs", "htm": "htm.module.js"}
POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; connect-src {connect}; style-src 'unsafe-inline'; "
    "img-src data:; font-src data:; base-uri 'none'; form-action 'none'"
)
SHARED_FROM_CHARS = 200


class Bundle:
    """The replies to the requests that an offline page will make.

    Prompts repeat whole solutions, so a long text is kept as its paragraphs, and each of those once.
    """

    def __init__(self, home: str) -> None:
        self._home = home
        self._replies: dict[str, Any] = {}
        self._texts: dict[str | tuple[int, ...], int] = {}
        self.size = 0
        """Roughly, in characters."""

    def add(self, reply: object, *request: object) -> None:
        packed = self._replies[json.dumps(request, ensure_ascii=False, separators=(",", ":"))] = self._packed(
            reply
        )
        self.size += len(to_json(packed))

    def page(self, title: str) -> str:
        data = {"home": self._home, "replies": self._replies, "texts": list(self._texts)}
        text = to_json(data).decode().replace("<", "\\u003c")
        # No text can hold its own hash, so this is as good as a random nonce, and the file is repeatable.
        return _page(title, hashlib.sha256(text.encode()).hexdigest()[:32], text)

    def _packed(self, value: object) -> object:
        if isinstance(value, str):
            shared = len(value) >= SHARED_FROM_CHARS
            return {"\0": self._place(tuple(map(self._place, value.split("\n\n"))))} if shared else value
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, Mapping):
            return {key: self._packed(each) for key, each in value.items()}
        return [self._packed(each) for each in value] if isinstance(value, list | tuple) else value

    def _place(self, text: str | tuple[int, ...]) -> int:
        if text not in self._texts:
            self._texts[text] = len(self._texts)
            self.size += len(text)
        return self._texts[text]


def live_page() -> str:
    return _page("evothought", secrets.token_hex(16), "")


def _page(title: str, nonce: str, data: str) -> str:
    style, scripts, modules = _assets()
    return _read("index.html").format(
        title=escape(title),
        policy=POLICY.format(nonce=nonce, connect="'none'" if data else "'self'"),
        nonce=nonce,
        style=style,
        scripts=scripts,
        modules=modules,
        data=data,
    )


@cache
def _assets() -> tuple[str, str, str]:
    """A module that is given as a data URL has no folder, so the import map names each one."""
    font = _data_url("font/woff2", (STATIC / "vendor/Temml.woff2").read_bytes())
    style = _read("vendor/Temml-Local.css").replace("url('Temml.woff2')", f"url({font})") + _read("style.css")
    sources = {name: _read(f"vendor/{file}") for name, file in LIBRARIES.items()}
    for path in sorted(STATIC.glob("*.js")):
        sources[path.name] = _read(path.name).replace(' from "./', ' from "') + f"//# sourceURL={path.name}"
    modules = {name: _data_url("text/javascript", source.encode()) for name, source in sources.items()}
    notices = "\n".join(_read(f"vendor/{path.name}") for path in sorted(STATIC.glob("vendor/*.LICENSE")))
    scripts = ";\n".join([f"/*\n{notices}*/", *(_read(f"vendor/{name}") for name in SCRIPTS)])
    return style, scripts, json.dumps({"imports": modules})


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"

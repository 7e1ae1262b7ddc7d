"""The ways to name a function: plain, qualified, a template instance, a signature or mangled."""

from __future__ import annotations

import ctypes
import re
from functools import cache
from typing import NamedTuple


class Name(NamedTuple):
    qualified: str
    """What a caller writes, such as `ns::add<int>`."""
    parameters: str | None = None
    """What stands between the parentheses of a whole signature."""

    @property
    def template(self) -> str:
        """The name without template arguments: `ns::add`."""
        return re.sub(r"<.*>$", "", self.qualified).removeprefix("::")

    @property
    def base(self) -> str:
        """The name without its scope either: `add`."""
        text, nested = self.qualified, 1
        while nested:
            text, nested = re.subn(r"<[^<>]*>", "", text)
        return text.rpartition("::")[2].strip()

    @property
    def word(self) -> str:
        """The base, fit to be part of a symbol."""
        return re.sub(r"[^A-Za-z0-9]+", "_", self.base).strip("_")[:40]


@cache
def parse(text: str) -> Name:
    """Splits a signature at its brackets. The compiler gives the parts their meaning."""
    text = demangle(text.strip()).replace("(anonymous namespace)::", "")
    text = re.sub(r"\s*(noexcept)?\s*;?$", "", text)
    parameters = None
    if text.endswith(")"):
        start = _last_outside_brackets(text, "(")
        text, parameters = text[:start].rstrip(), text[start + 1 : -1].strip()
    text = re.sub(r"\s*(::|<)\s*", r"\1", text) if parameters is None else text
    return Name(text[_last_outside_brackets(text, " *&") + 1 :], parameters)


def _last_outside_brackets(text: str, wanted: str) -> int:
    depth = 0
    for index in reversed(range(len(text))):
        depth += (text[index] in ")>") - (text[index] in "(<")
        if depth == 0 and text[index] in wanted:
            return index
    return -1


@cache
def demangle(symbol: str) -> str:
    """The signature that a C++ symbol stands for. Any other text comes back as it is."""
    if not symbol.startswith("_Z"):
        return symbol
    runtime = ctypes.CDLL("libstdc++.so.6")
    runtime.__cxa_demangle.restype = ctypes.c_void_p
    buffer = ctypes.c_void_p(runtime.__cxa_demangle(symbol.encode(), None, None, None))
    if not buffer:
        return symbol
    signature = ctypes.string_at(buffer).decode()
    runtime.free(buffer)
    return signature

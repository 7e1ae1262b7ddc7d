"""Reading the images of `$readmemh` and `$readmemb`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from hwgen.errors import DesignError, Location
from hwgen.importers.slang.bits import Bits, constant, of_digits

_TOKEN = re.compile(r"//[^\n]*|/\*.*?\*/|\n|(@?[^\s/@]+|[/@])", re.DOTALL)
_DIGITS = {1: re.compile(r"[01xz][01xz_]*"), 4: re.compile(r"[\da-fxz][\da-fxz_]*", re.ASCII)}
_ADDRESS = re.compile(r"@[\da-f][\da-f_]*", re.ASCII)


def words(
    file: Path,
    text: str,
    digit: int,
    width: int,
    start: int,
    end: int,
    warn: Callable[[str, Location], None],
) -> Iterator[tuple[int, Bits]]:
    """Each address and its word. `digit` is the bits in one; `end` may be below `start`.

    As in simulators, it stops at the end of the memory, and a word keeps its low bits.
    """
    is_begun = is_cut = False
    line, address, step = 1, start, 1 if start <= end else -1

    def malformed(message: str) -> DesignError:
        return DesignError(message, where=Location(str(file), line))

    for found in _TOKEN.finditer(text):
        if found[1] is None:
            line += found[0].count("\n")
            continue
        token = found[1].lower()
        is_address = bool(_ADDRESS.fullmatch(token))
        if not (is_address or _DIGITS[digit].fullmatch(token)):
            kind = "binary" if digit == 1 else "hex"
            raise malformed(f"{found[1]!r} is not a {kind} word, an @address or a comment")
        token = token.replace("_", "")
        address = int(token[1:], 16) if is_address else address
        if not min(start, end) <= address <= max(start, end):
            message = f"address {address} is outside the memory's {start} to {end}"
            if not is_begun or (address - start) * step < 0:
                raise malformed(message)
            warn(f"{message}, so the rest is not loaded", Location(str(file), line))
            return
        if is_address:
            continue
        if "x" in token or "z" in token:
            spelt = (c * digit if c in "xz" else f"{int(c, 16):0{digit}b}" for c in token)
            word = of_digits("".join(spelt))
        else:
            word = constant(int(token, 1 << digit), digit * len(token))
        if word.width > width and (word.known().value or 0) >> width and not is_cut:
            message = f"{found[1]} does not fit a word of {width} bits; each keeps its low bits"
            warn(message, Location(str(file), line))
            is_cut = True
        yield address, word.resized(width)
        address, is_begun = address + step, True

"""Asking the host compiler why a function's glue did not compile."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from hwgen.errors import DesignError
from hwgen.foreign import compounds, names, objects
from hwgen.foreign.refusals import ambiguous, differing, missing
from hwgen.foreign.sources import Source
from hwgen.ir import Function


def explain(function: Function, source: Source, output: str) -> DesignError:
    """The user's mistake, from what the compiler said and a few more questions to it."""
    alone = source.compile("-fsyntax-only", source.path)
    if alone.returncode:
        return source.error(function, "does not compile", alone.stderr)
    name = names.parse(function.name)
    with tempfile.TemporaryDirectory() as scratch:
        prototypes, said = _prototypes(source, name, Path(scratch))
        overloads = [names.parse(p).parameters for p in prototypes if not p.startswith("template")]
        if len(set(overloads)) < len(overloads):
            return ambiguous(function, source, prototypes)
        if not prototypes:
            guessed = re.findall(r"(?:did you mean|note: +) '([^']+)'", said)
            defined = _defined(function, source, Path(scratch))
            known = {names.parse(signature).template for signature in defined}
            return missing(function, source, defined + [g for g in guessed if g not in known])
    first = next((line for line in output.splitlines() if "error: " in line), "")
    if (reason := compounds.reason_in(output)) or compounds.MISMATCH in first:
        return differing(function, source, prototypes, reason)
    # What quotes the glue is long, and of no use to someone who did not write it.
    lines = [line for line in output.splitlines() if "hwgen_" not in line]
    own = "\n".join(lines) if "glue.h:" not in first else first[first.index("error: ") :]
    return source.error(function, f"does not compile as {function.name}", own)


def _prototypes(source: Source, name: names.Name, scratch: Path) -> tuple[list[str], str]:
    """Every declaration of a name. Misusing it makes the compiler print them."""
    probe = scratch / "probe"
    probe.write_text(
        "struct hwgen_none { int hwgen_member; };\n"
        "void hwgen_show(struct hwgen_none);\n"
        f"void hwgen_type(void) {{ hwgen_show(&{name.qualified}); }}\n"
        f"void hwgen_overloads(void) {{ {name.qualified}({', '.join('0' * 200)}); }}\n"
    )
    said = source.compile("-fsyntax-only", "-include", source.path, probe).stderr
    if pointer := re.search(r"'([^'\n]*?) ?\(\*\)(\([^'\n]*)'", said):
        return [f"{pointer[1]} {name.qualified}{' '.join(pointer[2].split())}"], said
    listed = re.findall(r"(?:candidate(?:s are| \d+)?:|note: +) '(.*\(.*)'", said)
    # Clang prints no signature in a note, but shows the line beneath it.
    listed += re.findall(r"note: candidate (?:function|template|found).*\n[ \d|]*([^{;\n]*)", said)
    return sorted({signature.strip() for signature in listed}), said


def _defined(function: Function, source: Source, scratch: Path) -> list[str]:
    """The functions that a source defines; for the maths library, those that it declares."""
    if function.source is None and function.file is None:
        text = source.compile("-E", "-P", source.path).stdout
        return re.findall(r"\bextern [\w ]+ ([a-z]\w*) \(", text)
    keep = ["-O0", "-fkeep-inline-functions", "-w"]
    compiled = scratch / "all.o"
    if source.compile(*keep, "-c", source.path, "-o", compiled).returncode:
        return []
    reserved = re.compile(r"^[^(]*\b(_[_A-Z]|std::|operator\b)")
    found = objects.functions_in(source, compiled).values()
    return [signature for signature in found if not reserved.search(signature)]

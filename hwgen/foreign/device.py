"""Compiling a declared function for an NVIDIA GPU, with NVRTC and no driver."""

from __future__ import annotations

import codecs
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwgen.errors import DesignError, ToolError
from hwgen.foreign import compounds, glue, host, names, ptx, sources, suitability
from hwgen.foreign.prototypes import identity, is_prebuilt
from hwgen.foreign.refusals import differing, undefined
from hwgen.foreign.sources import Source
from hwgen.ir import Function
from hwgen.tools import cache

_HEADERS = Path(__file__).with_name("include")
"""NVRTC has no standard library, so hwgen brings the parts that models use."""
_PRELUDE = glue.PRELUDES["c++"]
_PROVIDED = {"vprintf", "malloc", "free", "__assertfail"}
_NO_LONG_DOUBLE = ["-DHWGEN_NO_LONG_DOUBLE", "--diag-error=20208"]
"""With these, the type is an error (see builtins.h), and so is a constant such as 1.5L."""
_FLOAT_FLAGS = {"-ffp-contract=fast": "--fmad=true", "-ffast-math": "--use_fast_math"}


@dataclass(frozen=True)
class DeviceCode:
    """A device function. Its symbol changes with anything that its code depends on."""

    symbol: str
    ptx: bytes
    """For nvJitLink, as `InputType.PTX`. It exports only `symbol`, and has no final NUL."""
    objections: tuple[str, ...]
    """Each reason why it may fail on a GPU, or give other bits than on the host."""


def device_code(function: Function, arch: str | int) -> DeviceCode:
    """`arch` is a compute capability, as "sm_90" or 90."""
    if is_prebuilt(function):
        raise DesignError(
            f"{function.name} comes from the object file {function.file}, "
            "which runs on the host only: the cuda engine cannot call it",
            hint='give its C or C++ source, or use engine="cpu"',
            where=function.where,
        )
    version = _nvrtc().nvrtcVersion()[1:]
    source = sources.source_of(function)
    folders = [folder for _, folder in _given(source.flags, "-iquote", "-I", "-isystem")]
    forced = [file for _, file in _given(source.flags, "-include")]
    options = [
        f"-arch=compute_{str(arch).rpartition('_')[2]}",
        *("-rdc=true", "-default-device", "--device-int128"),
        # NVRTC has no -fwrapv, and its optimiser assumes that signed overflow never happens. So it
        # only translates, as for a debugger. The linker optimises the PTX, where arithmetic wraps.
        "--device-debug",
        *("--no-cache",) * (version >= (12, 9)),  # its own cache would start the driver
        *_translated(source),
        *(f"-I{folder}" for folder in [*folders, _HEADERS]),
        *(f"--pre-include={file}" for file in [_HEADERS / "builtins.h", _PRELUDE, *forced]),
    ]
    read = [*_reachable(source, folders), _PRELUDE, *sorted(_HEADERS.iterdir())]
    read += [Path(ptx.__file__), Path(suitability.__file__)]
    contents = [part for file in read for part in (os.fsencode(file), file.read_bytes())]
    draft = glue.batch_entry(function, "hwgen_entry", "c++")
    settings = [str(version), *options, *source.flags]
    key = cache.digest([identity(function), draft, *settings, *contents])
    symbol = f"hwgen_{names.parse(function.name).word}_{key[:16]}"

    def make(folder: Path) -> None:
        entry = glue.batch_entry(function, symbol, "c++")
        objections = list(suitability.from_flags(source.flags))
        text, log = _compile(source, entry, [*options, *_NO_LONG_DOUBLE])
        if not text:
            objections.append("it uses long double, which a GPU computes as double")
            text, log = _compile(source, entry, [*options, "-w"])
        if not text:
            raise _refusal(function, source, log)
        objections += suitability.from_code(ptx.definitions(text), symbol)
        text = _sealed(function, source, ptx.widened(ptx.without_debugging(text)), symbol)
        (folder / "function.ptx").write_bytes(text.encode())
        (folder / "objections.json").write_text(json.dumps(list(dict.fromkeys(objections))))

    folder = cache.entry("c-device", [key], make)
    objections = json.loads((folder / "objections.json").read_text())
    return DeviceCode(symbol, (folder / "function.ptx").read_bytes(), tuple(objections))


def suits_device(function: Function, arch: str | int) -> bool:
    """Whether a GPU can run a function and give the host's results. It does not start CUDA.

    A machine with no host compiler has no other way to run it, so there it need only compile.
    """
    try:
        code = device_code(function, arch)
    except DesignError:
        if is_prebuilt(function) or sources.has_compiler():
            return False
        raise  # nothing else could compile it
    return not code.objections or not sources.has_compiler()


def _nvrtc() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise ToolError(
            f"C functions on a GPU need NVRTC: {error}", hint="pip install 'hwgen[cuda]'"
        ) from None
    return nvrtc


def _given(flags: Sequence[str], *options: str) -> Iterator[tuple[str, str]]:
    """Each use of some options, with its value, which is joined to it or follows it."""
    remaining = iter(flags)
    for flag in remaining:
        for option in options:
            if flag.startswith(option):
                yield option, flag.removeprefix(option) or next(remaining, "")


def _translated(source: Source) -> list[str]:
    """NVRTC's form of those of the user's flags that mean something on a GPU."""
    flags = source.flags
    standards = re.findall(r"^-std=\w+\+\+(11|14|17)$", "\n".join(flags), re.MULTILINE)
    floats = [_FLOAT_FLAGS[flag] for flag in _FLOAT_FLAGS if flag in flags]
    # NVRTC applies every -U after every -D, where the last word on a macro should win.
    macros = {value.partition("=")[0]: kind + value for kind, value in _given(flags, "-D", "-U")}
    return [
        f"-std=c++{max(standards[-1], '14') if standards else '20'}",  # hwgen's headers need 14
        *(floats or ["--fmad=false"]),
        *(["-DHWGEN_C"] if source.language == "c" else []),
        *macros.values(),
    ]


def _reachable(source: Source, folders: Sequence[str]) -> list[Path]:
    """Every file that a source may include.

    NVRTC does not say which it read, so any quoted name of a file counts, even in a macro.
    """
    flags = os.fsencode(" ".join(f'{flag} "{flag}"' for flag in source.flags))
    found: dict[Path, None] = {source.path: None}
    pending = [(source.path.parent, source.path.read_bytes() + flags)]
    while pending:
        near, text = pending.pop()
        quoted = re.findall(rb'"(?=([^"\n\0]{1,255})")|<([^<>\n\0]{1,255})>', text)
        for name in sorted({os.fsdecode(a or b) for a, b in quoted}):
            for path in [folder / name for folder in (near, *map(Path, folders))]:
                if os.path.isfile(path) and path.resolve() not in found:
                    found[path.resolve()] = None
                    pending.append((path.parent, path.read_bytes()))
    return list(found)


def _compile(source: Source, entry: str, options: Sequence[str]) -> tuple[str, str]:
    """The PTX, which is empty if the source does not compile, and NVRTC's messages."""
    nvrtc = _nvrtc()
    text = source.path.read_bytes().removeprefix(codecs.BOM_UTF8)
    text += b'\n\n#line 1 "<hwgen>"\n' + entry.encode()
    _, program = nvrtc.nvrtcCreateProgram(text, os.fsencode(source.path), 0, [], [])

    def fetch(size: Any, content: Any) -> str:
        buffer = bytearray(size(program)[1])
        content(program, buffer)
        return buffer.rstrip(b"\0").decode(errors="replace")

    try:
        (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(os.fsencode, options)])
        log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        return "" if failed else fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), log
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _refusal(function: Function, source: Source, log: str) -> DesignError:
    host.check(function)  # the host's compiler, if there is one, can say more about most mistakes
    if (reason := compounds.reason_in(log)) or compounds.MISMATCH in log.partition("\n")[0]:
        return differing(function, source, [], reason)
    error = source.error(function, f"does not compile for the GPU, for {function.name}", log)
    error.hint = 'NVRTC compiles it as C++, with few standard headers; engine="cpu" can run it'
    return error


def _sealed(function: Function, source: Source, text: str, symbol: str) -> str:
    """PTX that exports only one symbol, and so links beside any other."""
    needed = re.findall(r"^\.extern (?:\.func(?:\s*\(.*?\))?|.*\.\w+)\s+(\w+)", text, re.M)
    if absent := [names.demangle(name) for name in needed if name not in _PROVIDED]:
        raise undefined(function, source, absent)
    return re.sub(rf"(?m)^\.(visible|weak|common) (?!.*\b{symbol}\b)", "", text)

"""Having Yosys turn Verilog into one flat module of word-level cells."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from hwgen.errors import DesignError, HwgenError, Location, suggest
from hwgen.ir import Extern
from hwgen.tools import cache, programs
from hwgen.verilog.externs import literal
from hwgen.verilog.names import exact
from hwgen.verilog.supplied import definitions

# The order matters: whatever is undefined becomes zero before any pass can take advantage of it.
_SCRIPT = """
hierarchy -simcheck -top hwgen$top
setattr -mod -set top 1 hwgen$top/design %M
delete hwgen$top
attrmap -remove parallel_case -remove keep_hierarchy -remove keep
attrmap -modattr -remove keep_hierarchy
proc -norom -noopt
flatten -wb -noscopeinfo
tribuf
check
setundef -zero -undriven -init
opt -nodffe -nosdff -keepdc
wreduce -keepdc
opt_clean -purge
"""
_PLAIN = re.compile(r"[\w.+-]+", re.ASCII)
_WORK = "hwgen-import"
"""What stands for the working folder in all that is kept of Yosys's output."""
_PLACE = re.compile(r"([^|]+?):(\d+)")


class Reading(NamedTuple):
    module: dict[str, Any]
    """As `write_json` gives it."""
    files: dict[str, Path]
    """What the Verilog included or loaded, by its name under one of the folders searched."""


@dataclass(frozen=True)
class Source:
    """Some Verilog, and how to elaborate it."""

    top: str
    extern: Extern
    includes: tuple[Path, ...] = ()

    @cached_property
    def folders(self) -> list[Path]:
        return list(dict.fromkeys([*(file.parent for file in self.extern.files), *self.includes]))

    @cached_property
    def _names(self) -> dict[str, Path]:
        """Yosys sees folders and awkward names only through links, so none needs quoting."""
        return {
            f"{self.folders.index(file.parent)}/{file.name}"
            if _PLAIN.fullmatch(file.name)
            else f"{number}.sv": file
            for number, file in enumerate(self.extern.files)
        }

    def read(self) -> Reading:
        texts = [file.read_bytes() for file in self.extern.files]
        key = [programs.version("yosys"), _SCRIPT, *self._preamble(), *self._names, *texts]
        key.append(str(len(self.folders)))
        # Only Yosys knows which other files count. If they have changed, they lead to a new entry.
        while True:
            folder = cache.entry("import", key, self._elaborate)
            opened, digest = json.loads((folder / "opened.json").read_bytes())
            if digest == (now := self._digest(opened)):
                break
            key.append(now)
        modules = json.loads((folder / "design.json").read_bytes())["modules"]
        top = next(module for module in modules.values() if "top" in module["attributes"])
        return Reading(top, {self._split(name)[1]: self._path(name) for name in opened})

    def location(self, source: str) -> Location | None:
        """From Yosys's `src`, which lists the innermost place last."""
        places = [(self._path(name), int(line)) for name, line in _PLACE.findall(source)]
        known = (Location(str(path), line) for path, line in places[::-1] if line)
        return next((place for place in known if Path(place.file).is_file()), None)

    def _split(self, name: str) -> tuple[Path, str]:
        """The folder in which Yosys found a file, and its name there."""
        if found := re.fullmatch(rf"{_WORK}/(\d+)/(.*)", name):
            return self.folders[int(found[1])], found[2]
        return Path.cwd(), name

    def _path(self, name: str) -> Path:
        return self._names.get(name.removeprefix(f"{_WORK}/")) or Path(*self._split(name))

    def _digest(self, opened: list[str]) -> str:
        """Of those files, and of any others that a search might find in their place."""
        names = [self._split(name)[1] for name in opened]
        places = [folder / name for name in names for folder in (Path.cwd(), *self.folders)]
        return cache.digest(b"+" + p.read_bytes() if p.is_file() else b"" for p in places)

    def _preamble(self) -> Iterator[str]:
        """The parameters are set by an instance, just as a build sets them."""
        values = ", ".join(f".{exact(name)}({literal(v)})" for name, v in self.extern.parameters)
        yield definitions(self.extern)
        yield f"module hwgen$top; {exact(self.top)} {values and f'#({values})'} \\design ();"
        yield "endmodule"

    def _elaborate(self, entry: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            links = {str(number): path for number, path in enumerate(self.folders)}
            for name, path in (links | self._names).items():
                if "/" not in name:
                    (work / name).symlink_to(path)
            (work / "top.sv").write_text("\n".join(self._preamble()))
            arguments = [f'-I "{work / link}"' for link in links]
            arguments += [f'"{work / name}"' for name in ("top.sv", *self._names)]
            (work / "script.ys").write_text(
                f"read_verilog -sv -defer -noblackbox {' '.join(arguments)}{_SCRIPT}"
                f'write_json "{work / "design.json"}"'
            )
            result = programs.run(
                [programs.find("yosys"), "-q", "-E", work / "opened", "-s", work / "script.ys"],
                what=f"reading {self.top} with Yosys",
                check=False,
            )
            said = (result.stdout + result.stderr).replace(folder, _WORK)
            if result.returncode or "conflicting drivers" in said:
                raise self._refusal(said)
            design = (work / "design.json").read_text(errors="replace")
            (entry / "design.json").write_text(design.replace(folder, _WORK))
            rule = (work / "opened").read_text().partition(": ")[2].strip()
            names = [n.replace("\\ ", " ") for n in re.split(r"(?<!\\) ", rule)]
            given = {f"{_WORK}/{name}" for name in ("top.sv", "script.ys", *self._names)}
            opened = sorted({name.replace(folder, _WORK) for name in names} - given)
            (entry / "opened.json").write_text(json.dumps([opened, self._digest(opened)]))

    def _refusal(self, said: str) -> HwgenError:
        return programs.failure(f"reading {self.top} with Yosys", said)

"""Parsing, lowering and exporting MLIR with the CIRCT bindings that `pycde` ships."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hwgen.errors import ToolError

Rewrite = Callable[[Any], object]

_OPTIONS = (
    "locationInfoStyle=none",
    "omitVersionComment",
    "disallowLocalVariables",
    "disallowPackedArrays",
    "disallowMuxInlining",
    "disallowExpressionInliningInPorts",
    "disallowPortDeclSharing",
    "explicitBitcast",
    "maximumNumberOfTermsPerExpression=24",
    "emittedLineLength=100",
)
_PIPELINE = (
    "builtin.module("
    "lower-seq-to-sv{disable-reg-randomization=true disable-mem-randomization=true},"
    "hw.module(lower-hw-to-sv,cse,hw-cleanup,hw-legalize-modules,prettify-verilog))"
)


def enclose(modules: str) -> str:
    """The whole MLIR file around some modules."""
    options = ",".join(_OPTIONS)
    return f'module attributes {{circt.loweringOptions = "{options}"}} {{\n\n{modules}\n}}\n'


def export(mlir: str, rewrite: Rewrite | None = None) -> tuple[str, dict[str, str]]:
    """The MLIR after any rewrite, and the SystemVerilog of each module, by file name."""
    from pycde import circt
    from pycde.circt import ir, passmanager

    with ir.Context() as context, ir.Location.unknown():
        circt.register_dialects(context)
        context.enable_multithreading(False)
        try:
            module = ir.Module.parse(mlir)
            if rewrite:
                rewrite(module)
                module.operation.verify()
                mlir = str(module)
            passmanager.PassManager.parse(_PIPELINE).run(module.operation)
        except ir.MLIRError as error:
            raise ToolError(f"CIRCT refused the design: {error}") from None
        complaints: list[str] = []

        def note(diagnostic: Any) -> bool:
            if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
                complaints.append(diagnostic.message)
            return True

        with context.attach_diagnostic_handler(note), tempfile.TemporaryDirectory() as folder:
            circt.export_split_verilog(module, folder)
            if complaints:
                raise ToolError(f"CIRCT could not write the design: {complaints[0]}")
            names = Path(folder, "filelist.f").read_text("utf-8").split()
            return mlir, {name: Path(folder, name).read_text("utf-8") for name in names}

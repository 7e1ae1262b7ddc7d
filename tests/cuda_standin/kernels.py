"""Running a kernel's own LLVM IR on the host, with grid indices supplied and accesses checked."""

import ctypes
import re

from hwgen import foreign
from hwgen.engines.cpu import machine

LOAD, READ_ONLY_LOAD, STORE, ATOMIC, SYSTEM_ATOMIC = range(5)
INDICES = [f"{name}.{axis}" for name in ("tid", "ctaid", "nctaid") for axis in "xyz"]
HOOKS = {
    "standin_check": "ptr @standin_check(ptr, i32, i32, i32)",
    "standin_global": "void @standin_global(i32, ptr, i64, i32)",
    "standin_index": "i32 @standin_index(i32)",
    "standin_barrier": "void @standin_barrier()",
    "standin_warp_barrier": "void @standin_warp_barrier(i32)",
}
ACCESS = re.compile(
    r"^(?P<head>(?:%\w+ = )?(?P<op>load|store|atomicrmw)[^\n]*?)"
    r"ptr addrspace\([13]\) (?P<pointer>[%@]\w+)(?P<tail>[^\n]*align (?P<align>\d+)[^\n]*)",
    re.MULTILINE,
)
SYSTEM = re.compile(r"call i64 @llvm\.nvvm\.atomic\.(\w+)\.gen\.i\.sys\.i64\.p1\((.*)\)")


def address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


def checked(match):
    """The same access, through the pointer that `standin_check` gives back."""
    access = {"load": LOAD, "store": STORE, "atomicrmw": ATOMIC}[match["op"]]
    if "!invariant.load" in match["tail"]:
        access = READ_ONLY_LOAD
    if "volatile" in match["head"]:
        access = SYSTEM_ATOMIC
    size = int(re.search(r"\bi(\d+)\b", match["head"] + match["tail"])[1]) // 8
    safe = f"%checked{match.start()}"
    facts = f"ptr {match['pointer']}, i32 {size}, i32 {match['align']}, i32 {access}"
    return f"{safe} = call ptr @standin_check({facts})\n{match['head']}ptr {safe}{match['tail']}"


class HostKernel:
    """What the stand-in runs in place of the cubin of a `compiler.Kernel`."""

    def __init__(self, kernel):
        self.arch = kernel.arch
        self.text = kernel.text
        self.functions = {code.symbol: callee.function for callee, code in kernel.foreign.items()}
        self.name, parameters, attributes = re.search(
            r"^define ptx_kernel void @(\w+)\((.*)\)(.*)", self.text, re.MULTILINE
        ).groups()
        self.parameter_types = [parameter.split()[0] for parameter in parameters.split(",")]
        bounds = re.findall(r'"nvvm\.(\w+)"="([\d,]+)"', attributes)
        self.bounds = {name: tuple(map(int, sizes.split(","))) for name, sizes in bounds}
        self.globals = re.findall(
            r"^(@\w+) = internal addrspace\((\d)\) \w+ \[(\d+) x i8\]", self.text, re.MULTILINE
        )
        self.has_barriers = "call void @llvm.nvvm.bar" in self.text
        self.entries = None

    def host_text(self):
        text = SYSTEM.sub(r"atomicrmw volatile \1 \2 monotonic, align 8", self.text)
        text = ACCESS.sub(checked, text)
        text = re.sub(r" addrspace\(\d\)| ptx_kernel|declare void @llvm\.nvvm.*", "", text)
        text = text.replace("@llvm.nvvm.barrier0", "@standin_barrier")
        text = text.replace("@llvm.nvvm.bar.warp.sync", "@standin_warp_barrier")
        text = re.sub(
            r"@llvm\.nvvm\.read\.ptx\.sreg\.([\w.]+)\(\)",
            lambda match: f"@standin_index(i32 {INDICES.index(match[1])})",
            text,
        )
        lines = [text, *(f"declare {hook}" for hook in HOOKS.values())]
        lines.append("define void @start_block() {")
        for index, (name, space, size) in enumerate(self.globals):
            facts = f"i32 {index}, ptr {name}, i64 {size}, i32 {int(space == '3')}"
            lines.append(f"call void @standin_global({facts})")
        lines.append("ret void }\ndefine void @run_thread(ptr %parameters) {")
        for k, kind in enumerate(self.parameter_types):
            lines.append(f"%at{k} = getelementptr i64, ptr %parameters, i64 {k}")
            lines.append(f"%p{k} = load {kind}, ptr %at{k}")
        listed = ", ".join(f"{kind} %p{k}" for k, kind in enumerate(self.parameter_types))
        lines.append(f"call void @{self.name}({listed})\nret void }}")
        return "\n".join(
            [*lines, "@entries = constant [2 x ptr] [ptr @start_block, ptr @run_thread]"]
        )

    def load(self, shim):
        """The user's C functions run as the host compiles them."""
        code = machine.cached_object(self.host_text(), machine.host())
        imports = {name: address(shim[name]) for name in HOOKS}
        imports |= {
            s: foreign.host_code(function).address for s, function in self.functions.items()
        }
        self.library = machine.load(code, "entries", imports)
        self.entries = (ctypes.c_void_p * 2).from_address(self.library["entries"])

    def run(self, shim, grid, block, parameters, regions):
        """`regions` has a (start, size, peer) for all memory in reach. Returns any fault."""
        if self.entries is None:
            self.load(shim)
        rows = [(0, 0, 0)] * len(self.globals) + regions
        table = (ctypes.c_size_t * 5 * len(rows))(*rows)
        shapes = [(ctypes.c_int * 3)(*shape) for shape in (grid, block)]
        entries = map(ctypes.c_void_p, self.entries)
        shim.standin_run.restype = ctypes.c_char_p
        fault = shim.standin_run(*entries, parameters, *shapes, self.has_barriers, table, len(rows))
        return fault.decode()

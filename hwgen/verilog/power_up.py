"""For a target with no power-up values: how long a reset must be, and what cannot be built."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_, or_

from hwgen.errors import DesignError
from hwgen.ir import MemoryOperands, Netlist, Node, RegisterOperands, ops
from hwgen.passes.flattening import merge
from hwgen.passes.graph import resets_followed

_NO_MASKING = frozenset(
    {ops.ADD, ops.SUB, ops.XOR, ops.NOT, ops.SLICE, ops.STAGE, ops.EQ, ops.NE, ops.LT, ops.LE}
)
"""The operations whose value is unknown whenever an argument is, whatever the others are."""
_MASK_IT = (
    "write each word before it is read, or keep a Reg that says whether it was written and read "
    "mux(written, word, 0); or hold the words in a Reg of an Array, which a reset clears"
)


def reset_cycles(top: Netlist) -> int:
    """The clock edges that `rst` needs to reach the state in the last pipeline stage."""
    delays: dict[Netlist, int] = {}
    for module in top.modules(models=False):
        late = resets_followed(() if module.extern else module.nodes)
        children = () if module.extern else module.instances
        below = [node.attr.latency + delays[node.attr.netlist] for node in children]
        draining = module.latency if module.extern and module.extern.drains else 0
        delays[module] = max([draining * (module is not top), *late.values(), *below])
    return delays[top] + 1 if top.clocked else 0


def refuse_power_up_values(top: Netlist) -> None:
    """Raises where the design's structure shows that it needs a value from power-up.

    Whether any other design reads a word before it writes it depends on the inputs. A simulation
    that starts from unknown state shows that.
    """
    flat = merge(top, lambda module: None if module.extern else module)
    nodes = flat.nodes

    def refusal(node: Node, problem: str, fix: str) -> DesignError:
        what = " ".join(filter(None, ["memory" if node.is_ram else "register", node.name]))
        message = f"an ASIC has no power-up values, but in {top.name} the {what} {problem}"
        return DesignError(message, hint=fix, where=node.where or top.where)

    for node in nodes:
        is_state = node.op is ops.REG and not node.attr.transient
        if is_state and _is(nodes, RegisterOperands(*node.args).reset, 0):
            fix = "give it a reset, or use stage for a register that only pipelines a value"
            raise refusal(node, "has no reset", fix)
        if node.is_ram and node.attr.init:
            fix = (
                "leave init out and write the words after a reset; or hold them in a Reg of an "
                "Array with that init, which a reset loads"
            )
            raise refusal(node, "is written and also has initial contents", fix)

    memories = {index: 1 << n for n, index in enumerate(_memories(nodes))}
    carried = _carried(nodes, memories, through_registers=False)
    for index, bit in memories.items():
        if all(carried[port.data] & bit for port in MemoryOperands.of(nodes[index].args).ports):
            problem = "only ever updates its old words, so it needs them to start at zero"
            raise refusal(nodes[index], problem, _MASK_IT)

    # Where the address is an input, whoever drives it can see to writing each word first.
    carried = _carried(nodes, memories, through_registers=True, ignored=_from_inputs(nodes))
    payloads = {name for stream in flat.streams for name in stream.payload}
    ports = (port for port in flat.outputs for _ in port.fields)
    for port, result in zip(ports, flat.results):
        if carried[result] and port.checked and port.name not in payloads:
            memory = next(nodes[i] for i, bit in memories.items() if carried[result] & bit)
            raise refusal(memory, f"shows words at {port.name} before they are written", _MASK_IT)


def _is(nodes: Sequence[Node], index: int, value: int) -> bool:
    while nodes[index].op is ops.SLICE and not nodes[index].attr:
        index = nodes[index].args[0]
    return nodes[index].op is ops.CONST and nodes[index].attr == value


def _memories(nodes: Sequence[Node]) -> list[int]:
    return [index for index, node in enumerate(nodes) if node.is_ram]


def _from_inputs(nodes: Sequence[Node]) -> set[int]:
    """The nodes that follow the inputs other than by way of a feedback loop or an enable."""
    found: set[int] = set()
    for index, node in enumerate(nodes):
        args = node.args[:1] if node.op is ops.REG else node.args
        if node.op in (ops.INPUT, ops.RESULT) or not found.isdisjoint(args):
            found.add(index)
    return found


def _carried(
    nodes: Sequence[Node],
    memories: dict[int, int],
    *,
    through_registers: bool,
    ignored: Collection[int] = (),
) -> list[int]:
    """For each node, a bit for each memory whose words reach it with nothing to mask them.

    Reads at an address in `ignored` do not count.
    """
    carried = [0] * len(nodes)
    for index, node in enumerate(nodes if memories else ()):
        if node.op is ops.READ and node.args[1] not in ignored:
            carried[index] = memories.get(node.args[0], 0)
        elif node.op in _NO_MASKING:
            carried[index] = reduce(or_, (carried[arg] for arg in node.args))
        elif node.op is ops.MUX or node.op is ops.CASE:
            choice, *items = (carried[arg] for arg in node.args)
            carried[index] = choice | reduce(and_, items)
        elif node.op is ops.REG and through_registers:
            operands = RegisterOperands(*node.args)
            carried[index] = carried[operands.next] if _is(nodes, operands.enable, 1) else 0
    return carried

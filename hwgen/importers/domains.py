"""Putting an import's ports and resets in their clock domains, and marking its crossings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from operator import or_

from hwgen import passes
from hwgen.errors import DesignError, InputError, here, suggest
from hwgen.ir import Builder, Crossing, Domain, Netlist, Node, Port, RegisterOperands, ops
from hwgen.ir.netlist import free_name
from hwgen.syntax.names import KEYWORDS, spelling

Resets = str | Sequence[str] | None
_DECLARE = "declare its domains: in an @externmodule for Verilog, or with like= for PyCDE and CIRCT"


def _members(mask: int) -> Iterator[int]:
    return (number for number in range(mask.bit_length()) if mask >> number & 1)


def _is_state(node: Node) -> bool:
    return node.op is ops.REG or node.is_ram


def _by_field(ports: Sequence[Port]) -> list[Port]:
    return [port for port in ports for _ in port.fields]


def _reaching(netlist: Netlist, own: Mapping[int, int]) -> list[int]:
    """For each node, the masks of all that reach it with no register between, ORed together."""
    masks: list[int] = []
    for index, node in enumerate(netlist.nodes):
        args = () if index in own or node.op in (ops.REG, ops.MEMORY) else node.args
        masks.append(reduce(or_, (masks[arg] for arg in args), own.get(index, 0)))
    return masks


def _feeding(netlist: Netlist) -> tuple[list[int], dict[str, int]]:
    """Masks of the inputs that reach each node, and of the domains that take each input."""
    nodes, ports = netlist.nodes, _by_field(netlist.inputs)
    inputs = _reaching(netlist, {i: 1 << n.attr for i, n in enumerate(nodes) if n.op is ops.INPUT})
    takers = {port.name: 0 for port in netlist.inputs}
    for node in filter(_is_state, nodes):
        for field in _members(reduce(or_, (inputs[arg] for arg in node.args))):
            takers[ports[field].name] |= 1 << node.attr.domain
    return inputs, takers


def port_domains(netlist: Netlist, groups: Mapping[str, str] | None = None) -> dict[str, int]:
    """An output is where its registers are, and an input is in the first domain that takes it.

    The ports that `groups` gives the same name have one domain.
    """
    names = [port.name for port in (*netlist.inputs, *netlist.outputs)]
    if len(netlist.domains) < 2:
        return dict.fromkeys(names, 0)
    nodes, fields = netlist.nodes, _by_field(netlist.inputs)
    registers, memories = (
        _reaching(netlist, {i: 1 << n.attr.domain for i, n in enumerate(nodes) if is_kind(n)})
        for is_kind in (lambda node: node.op is ops.REG, lambda node: node.is_ram)
    )
    inputs, masks = _feeding(netlist)
    outputs = list(zip(_by_field(netlist.outputs), netlist.results))
    masks |= {port.name: 0 for port in netlist.outputs}
    for port, result in outputs:
        masks[port.name] |= registers[result]
    for port in netlist.outputs:
        masks[port.name] = _of_one_clock(netlist, "output", port.name, masks[port.name])
    # What meets no register goes with what it is joined to, and last with a memory that it reads.
    for last_resort in [0] * len(nodes), memories, memories:
        for port, result in outputs:
            joined = [fields[field].name for field in _members(inputs[result])]
            mask = masks[port.name] or reduce(or_, map(masks.__getitem__, joined), 0)
            masks[port.name] = mask = mask or last_resort[result]
            masks |= {name: masks[name] or mask for name in joined}
    together: dict[str, int] = {}
    for name, group in (groups or {}).items():
        together[group] = together.get(group, 0) | masks.get(name, 0) & -masks.get(name, 0)
        together[group] = _of_one_clock(netlist, "port", group, together[group])
    masks |= {name: together[group] for name, group in (groups or {}).items()}
    return {name: next(_members(mask), 0) for name, mask in masks.items()}


def _of_one_clock(netlist: Netlist, kind: str, name: str, mask: int) -> int:
    """Of several clocks, a port has the one whose name begins with the same word as its own.

    Or else it has the one whose name shares a word with it that the other clocks' names lack.
    """
    clocks = {number: netlist.domains[number].clock or "" for number in _members(mask)}
    word = name.partition("_")[0]
    alike = {n: clock for n, clock in clocks.items() if clock.partition("_")[0] == word}
    words = {n: set(clock.split("_")) for n, clock in clocks.items()}
    telling = set(name.split("_")) - {"i", "o"} - set.intersection(*words.values() or [set()])
    alike = alike or {n: clock for n, clock in clocks.items() if words[n] & telling}
    if len(names := list(dict.fromkeys((alike or clocks).values()))) > 1:
        raise DesignError(
            f"the {kind} {name} of {netlist.name} meets registers of both {names[0]} and "
            f"{names[1]}, so hwgen cannot tell its domain",
            hint=_DECLARE,
            where=netlist.where,
        )
    return sum(1 << number for number in alike or clocks)


def with_resets(
    netlist: Netlist, found: Sequence[Domain], reset: Resets, reset_n: Resets
) -> tuple[Domain, ...]:
    """The Verilog's own pins for each domain, with each reset in the domains that it reaches."""
    tied = [
        (option, pin)
        for option, given in {"reset": reset, "reset_n": reset_n}.items()
        for pin in ([given] if isinstance(given, str) else given or ())
    ]
    if not (found or tied):
        return ()
    domains = list(found) or [Domain("", None, None)]
    is_plain = len(domains) == 1 and not domains[0].falling
    takers = _feeding(netlist)[1] if len(domains) > 1 else {pin: 0 for _, pin in tied}
    for option, pin in tied:
        if pin not in takers:
            message = f"the Verilog of {netlist.name} has no port {pin!r} in that direction"
            raise DesignError(message, hint=suggest(pin, takers), where=netlist.where)
        for number in _members(takers[pin] or 1):
            domain = domains[number]
            if other := getattr(domain, option) if is_plain else domain.reset or domain.reset_n:
                raise InputError(
                    f"both {other} and {pin} reach the state of one domain of {netlist.name}",
                    hint=f"name one, and drive the other as an input; or {_DECLARE}",
                    where=here(),
                )
            domains[number] = (
                domain._replace(reset=pin) if option == "reset" else domain._replace(reset_n=pin)
            )
    return (domains[0]._replace(name=""),) if is_plain else tuple(domains)


def as_declared(pins: Sequence[Domain], ports: Sequence[str]) -> tuple[Domain, ...]:
    """The domains as the design shows them: each has a reset, and names that mean nothing else."""
    if not (pins and pins[0].name):
        return (Domain(),) if pins else ()
    taken = {*ports, *KEYWORDS}
    spelt: dict[str | None, str | None] = {None: None}
    for pin in dict.fromkeys(pin for domain in pins for pin in domain.pins):
        taken.add(name := free_name(spelling(pin), taken))
        spelt[pin] = name
    domains: list[Domain] = []
    for domain in pins:
        others = {*ports, "rst", *(n for d in domains for n in (d.name, f"{d.name}_rst"))}
        name = domain.name
        while name in others or f"{name}_rst" in {*ports, *(d.name for d in pins)}:
            name += "_"
        reset = spelt[domain.reset] if domain.has_reset else free_name(f"{name}_rst", taken)
        clock, reset_n = spelt[domain.clock], spelt[domain.reset_n]
        domains.append(domain._replace(name=name, clock=clock, reset=reset, reset_n=reset_n))
    return tuple(domains)


def with_crossings(netlist: Netlist, *, at_ports: bool = True) -> Netlist:
    """With a crossing wherever a domain takes another's register, input or memory word.

    Without `at_ports` it marks only those between state, which need no port's domain. That must
    come before any optimising, since late bits can give a value that no register ever holds.
    """
    if len(netlist.domains) < 2:
        return netlist
    nodes, b, inputs = netlist.nodes, Builder(netlist.nodes), _by_field(netlist.inputs)
    homes = {i: node.attr.domain for i, node in enumerate(nodes) if _is_state(node)}
    marked = {i: node.attr for i, node in enumerate(nodes) if node.op is ops.CROSSING}
    homes |= {index: attr.sink for index, attr in marked.items()}
    if at_ports:
        homes |= {i: inputs[n.attr].domain for i, n in enumerate(nodes) if n.op is ops.INPUT}
    keys = count(max((attr.key[-1] + 1 for attr in marked.values()), default=0))
    reaching = _reaching(netlist, {index: 1 << domain for index, domain in homes.items()})

    def crossed(index: int, source: int, sink: int, is_word: bool = False) -> int:
        node, attr = b.nodes[index], Crossing(source, sink, (next(keys),), is_word=is_word)
        return b.append(
            Node(ops.CROSSING, node.width, node.signed, (index,), attr, None, node.where)
        )

    def taken_by(sink: int, roots: list[int]) -> dict[int, int]:
        """The copy, for that domain, of each node that is not wholly its own."""
        needed, copies = set[int](), dict[int, int]()
        while roots:
            if reaching[index := roots.pop()] & ~(1 << sink) and index not in needed:
                needed.add(index)
                roots += () if index in homes else nodes[index].args
        for index in sorted(needed):
            node = nodes[index]
            if index not in homes:
                args = tuple(copies.get(arg, arg) for arg in node.args)
                copies[index] = b.append(node._replace(args=args))
                if node.op is ops.READ and homes.get(args[0], sink) != sink:
                    copies[index] = crossed(copies[index], homes[args[0]], sink, is_word=True)
            elif node.op is not ops.MEMORY:
                copies[index] = crossed(index, homes[index], sink)
        return copies

    results = list(netlist.results)
    for sink in range(len(netlist.domains)):
        state = [i for i, domain in homes.items() if domain == sink and _is_state(nodes[i])]
        plain = [i for i in state if not (nodes[i].op is ops.REG and nodes[i].attr.asynchronous)]
        outputs = _by_field(netlist.outputs) if at_ports else []
        fields = [number for number, port in enumerate(outputs) if port.domain == sink]
        roots = [*(arg for i in plain for arg in nodes[i].args), *(results[n] for n in fields)]
        copies = taken_by(sink, roots)
        for index in plain:
            args = tuple(copies.get(arg, arg) for arg in nodes[index].args)
            b.nodes[index] = nodes[index]._replace(args=args)
        for field in fields:
            results[field] = copies.get(results[field], results[field])
        # An asynchronous reset is never late. A crossing within its domain only hides it from the
        # pass that would make a part of it wait for the clock.
        for index in () if at_ports else sorted(set(state) - set(plain)):
            operands = RegisterOperands(*nodes[index].args)
            args = tuple(operands._replace(reset=crossed(operands.reset, sink, sink)))
            b.nodes[index] = nodes[index]._replace(args=args)
    return passes.prune(
        passes.order(replace(netlist, nodes=tuple(b.nodes), results=tuple(results)))
    )

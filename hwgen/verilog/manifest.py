"""What other tools need to know of a design's Verilog, as plain data."""

from __future__ import annotations

from typing import Any

from hwgen.drivers import described
from hwgen.ir import Netlist, Port
from hwgen.lang.register_maps import register_maps
from hwgen.verilog.constraints import Constraints
from hwgen.verilog.emission import Verilog
from hwgen.verilog.modules import Module


def describe(verilog: Verilog, timing: Constraints) -> dict[str, Any]:
    top, netlist = verilog.top, verilog.top.netlist
    placed = [(top.name + path, module) for path, module, *_ in top.walk()]
    facts = {
        "top": top.name,
        "latency": netlist.latency,
        "interval": max(module.interval for module in netlist.modules()),
        "clock": top.domains[0].clock if top.clocked else None,
        "reset": top.domains[0].pins[1] if top.clocked else None,
        "domains": [
            {
                "name": domain.name,
                "clock": domain.clock,
                "reset": domain.pins[-1],
                "active_low": bool(domain.reset_n),
                "asynchronous": domain.asynchronous,
                "falling": domain.falling,
                "mhz": domain.mhz,
            }
            for domain in top.domains
        ],
        "crossings": [
            {
                "source": crossing.source.name,
                "sink": crossing.sink.name,
                "from": [start.path for start in crossing.starts],
                "to": crossing.end.path,
                "max_delay_ns": timing.max_delay(crossing.source, crossing.sink),
            }
            for crossing in timing.crossings
        ],
        "ports": [
            *(_port(top, port, "input") for port in netlist.inputs),
            *(_port(top, port, "output") for port in netlist.outputs),
        ],
        "interfaces": [
            {
                "name": interface.name,
                "protocol": interface.protocol.value,
                "direction": "input" if interface.is_input else "output",
                "members": dict(interface.members),
            }
            for interface in netlist.interfaces
        ],
        "registers": described(register_maps(netlist)),
        "instances": [
            _instance(f"{path}{inner}", name, held)
            for path, module in placed
            for inner, name, held in [
                ("", module.name, module.netlist),
                *((f".{inner}", None, held) for inner, held in module.netlist.merged),
            ]
        ],
        "externs": [
            {
                "name": module.name,
                "parameters": dict(extern.parameters),
                "latency": module.netlist.latency,
                "simulated_by": simulated_by(module, verilog),
            }
            for module in dict.fromkeys(module for _, module in placed)
            if (extern := module.netlist.extern)
        ],
        "files": verilog.synthesis,
        "simulation_files": verilog.simulation,
    }
    if not netlist.power_up_values:
        facts["reset_cycles"] = verilog.reset_cycles
        facts["initialised_memories"] = [
            {
                "path": f"{path}.{name}",
                "width": node.width,
                "depth": node.attr.depth,
                "read_only": node.is_rom,
            }
            for path, module in placed
            for name, node in module.memories.items()
        ]
    return facts


def simulated_by(block: Module, verilog: Verilog) -> str | None:
    """What a simulator runs for an extern: its "verilog", its "model", or nothing."""
    if block.model:
        return "model"
    return None if block in verilog.obstacles else "verilog"


def _instance(path: str, module: str | None, netlist: Netlist) -> dict[str, Any]:
    """One that pipelining merged into its parent has no Verilog module."""
    return {
        "path": path,
        "module": module,
        "design": netlist.name,
        "implementation": "extern" if netlist.extern else netlist.implementation,
        "latency": netlist.latency,
        "parameters": dict(netlist.parameters),
    }


def _port(top: Module, port: Port, direction: str) -> dict[str, Any]:
    facts = {
        "name": port.name,
        "verilog": top.ports.get(port.name),
        "direction": direction,
        "width": port.width,
        "domain": top.domains[port.domain].name if top.clocked else None,
    }
    if not port.aggregate:
        return facts | {"signed": any(field.signed for field in port.fields)}
    fields = [
        {"name": port.name + f.path, "lsb": f.lsb, "width": f.width, "signed": f.signed}
        for f in port.fields
    ]
    return facts | {"fields": fields}

"""From SystemVerilog to a netlist, by way of slang's elaborated syntax tree."""

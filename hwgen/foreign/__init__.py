"""C and C++ functions, compiled for this processor, for a GPU and for a simulator's DPI.

Host and device entry points share one ABI: `void symbol(int64_t n, T0 *in0, ..., R0 *out0, ...)`,
with a pointer for each of `Function.inputs` and then `Function.outputs`, none overlapping a
result. It makes n independent calls, and element k of call i is `p[k * n + i]`. The glue takes
structs and wide integers apart, so that a caller sees only scalars and arrays of them.
"""

from hwgen.foreign.device import DeviceCode, device_code, suits_device
from hwgen.foreign.host import DpiCode, HostCode, call, check, declare, dpi_code, host_code
from hwgen.foreign.mapping import map_rows
from hwgen.foreign.prototypes import check_agreement

__all__ = [
    "DeviceCode",
    "DpiCode",
    "HostCode",
    "call",
    "check",
    "check_agreement",
    "declare",
    "device_code",
    "dpi_code",
    "host_code",
    "map_rows",
    "suits_device",
]

"""A line of launches on one device."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from hwgen.errors import InputError, here
from hwgen.runtime.binding import Binding
from hwgen.runtime.buffer import Buffer
from hwgen.runtime.kernel import Kernel, State
from hwgen.runtime.tasks import Worker

if TYPE_CHECKING:
    from hwgen.runtime.device import Device


class Queue:
    """Made by `Device.queue`. Queues run side by side, and wait only for shared buffers."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._stream = device._backend.stream()
        self._worker = Worker()

    def __repr__(self) -> str:
        return f"<Queue on {self.device.name}>"

    def launch(self, kernel: Kernel, state: State | None = None, /, **buffers: Buffer) -> None:
        """Returns at once. It runs from power-up, or goes on from a state."""
        if not isinstance(kernel, Kernel) or kernel.device != self.device:
            raise InputError(
                f"{self} cannot launch {kernel!r}",
                hint="the kernel must come from its device's compile(design)",
                where=here(),
            )
        if state is not None and not (isinstance(state, State) and state.kernel is kernel):
            raise InputError(
                f"{state!r:.80} is not a state of this kernel",
                hint="kernel.state(lanes) makes one, and buffers are passed by name",
                where=here(),
            )
        binding = Binding(kernel, state, buffers)
        self._worker.submit(partial(binding.run, self._stream), binding.reads, binding.writes)

    def wait(self) -> None:
        """Waits for every launch. It raises only for a failure that had no buffer to taint."""
        self._worker.wait()

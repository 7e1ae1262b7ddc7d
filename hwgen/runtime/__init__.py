"""Buffers, queues and launches, on the CPU or a GPU."""

from hwgen.runtime.buffer import Buffer
from hwgen.runtime.device import Device
from hwgen.runtime.kernel import Access, Kernel, State
from hwgen.runtime.queue import Queue

__all__ = ["Access", "Buffer", "Device", "Kernel", "Queue", "State"]

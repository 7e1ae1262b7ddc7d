"""A driver for a design's registers and DMA. It needs only NumPy.

    device = Driver(bus, allocate)
    device.gain = 3
    y = device.run(s_axis=x, m_axis=len(x)).m_axis

The tables at the end of this file list the registers and the streams.
"""

from __future__ import annotations

import enum
import math
import operator
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

WORD_BITS = 32
REGISTERS: dict[str, Any] = {}
STREAMS: dict[str, Any] = {}
"""The end of this file gives these three their values."""

_ALIGNMENT = 128
"""The widest word of any bus, in bytes."""
_MOST_ADDRESSES = 1 << 32


class InputError(ValueError):
    """A name or a value is wrong. Nothing was sent to the device."""


class LaunchError(RuntimeError):
    """A job failed, or does not end."""


class Result(dict[str, Any]):
    """The transfers of each output stream, also as attributes, and the job's `cycles`."""

    def __init__(self, streams: Mapping[str, Any], cycles: int) -> None:
        super().__init__(streams)
        vars(self).update({"cycles": cycles, **streams})


class Driver:
    """Each register is an attribute, and is also `device["name"]`.

    Args:
        bus: Has `read(offset)` and `write(offset, value)` for a word, as PYNQ's MMIO does.
        allocate: For `run`. Like PYNQ's, `allocate(shape, dtype)` gives a NumPy array that has a
            `device_address`. Its `flush`, `invalidate` and `freebuffer` are called if it has them.
        timeout: `run` gives up after this many seconds in which no stream has moved.
    """

    def __init__(
        self, bus: Any, allocate: Callable[..., Any] | None = None, timeout: float = 5.0
    ) -> None:
        self._bus, self._allocate, self._timeout = bus, allocate, timeout
        self._may_write = False
        """Whether a job was started, and has not been seen to end."""
        self._kept: list[Any] = []

    def __getitem__(self, name: str) -> Any:
        register = _register(name)
        words = [int(self._bus.read(offset)) % (1 << WORD_BITS) for offset in _offsets(register)]
        bits = sum(word << WORD_BITS * number for number, word in enumerate(words))
        return _unpack(register["type"], bits)

    def __setitem__(self, name: str, value: Any) -> None:
        register = _register(name)
        if register["access"] == "ro":
            raise InputError(f"{name} is a status, so it cannot be written")
        bits = _pack(register["type"], value, name)
        for number, offset in enumerate(_offsets(register)):
            self._bus.write(offset, bits >> WORD_BITS * number & (1 << WORD_BITS) - 1)

    def __getattr__(self, name: str) -> Any:
        if name not in REGISTERS:
            raise AttributeError(_no_register(name))
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            self[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *REGISTERS]

    def run(self, /, *unnamed: Any, **streams: Any) -> Result:
        """Runs a job. Give an array for each input stream, and a count for each output stream.

        An output stream with `last` may give fewer transfers than its count.
        """
        if not STREAMS:
            raise InputError("this design has no DMA, so it has no jobs: use its registers")
        if unnamed:
            raise InputError(f"run takes its streams by name: run({'=..., '.join(STREAMS)}=...)")
        for name in streams.keys() & REGISTERS.keys():
            raise InputError(f"{name} is a register: set it before the job, as device.{name} = ...")
        if streams.keys() != STREAMS.keys():
            raise InputError(
                f"run takes {', '.join(STREAMS)}, but was given {', '.join(streams) or 'nothing'}"
            )
        given, counts = {}, {}
        for name, stream in STREAMS.items():
            if stream["is_input"]:
                given[name] = to_memory(stream["type"], streams[name], name)
            counts[name] = len(given[name]) if name in given else _count(streams[name], name)
        if self["job_busy"]:
            raise LaunchError("a job is still running: wait for it, or write 1 to job_abort")
        with ExitStack() as buffers:
            places: dict[str, tuple[Any, Any]] = {}
            for name, stream in STREAMS.items():
                dtype = stored_dtype(stream["type"])
                buffer, data, address = self._buffer(counts[name] * dtype.itemsize)
                places[name] = buffer, data
                buffers.callback(self._free, buffer)
                if name in given:
                    data[:] = given[name].reshape(-1).view(np.uint8)
                _call(buffer, "flush")
                self[f"{name}_address"], self[f"{name}_count"] = address, counts[name]
            self._job(counts)
            outputs = {}
            for name in (name for name in STREAMS if name not in given):
                (buffer, data), type = places[name], STREAMS[name]["type"]
                came, dtype = self[f"{name}_transferred"], stored_dtype(type)
                _call(buffer, "invalidate")
                stored = np.frombuffer(bytearray(data[: came * dtype.itemsize].data), dtype)
                outputs[name] = from_memory(type, stored)
        return Result(outputs, self["job_cycles"])

    def _buffer(self, size: int) -> tuple[Any, Any, int]:
        if self._allocate is None:
            raise InputError("run needs memory: make the driver as Driver(bus, allocate)")
        buffer = self._allocate((size + _ALIGNMENT,), np.uint8)
        spare = -int(buffer.device_address) % _ALIGNMENT
        address = int(buffer.device_address) + spare
        if address + size > _MOST_ADDRESSES:
            _call(buffer, "freebuffer")
            raise InputError(f"a buffer is at {address:#x}, but the DMA reaches only 4 GiB")
        return buffer, np.asarray(buffer)[spare : spare + size], address

    def _free(self, buffer: Any) -> None:
        """Memory that the device may still write must never be used for anything else."""
        self._kept.append(buffer)
        while self._kept and not self._may_write:
            _call(self._kept.pop(), "freebuffer")

    def _job(self, counts: Mapping[str, int]) -> None:
        self["done"] = self["error"] = 1
        self._may_write = True
        self["start"] = 1
        try:
            if not self._wait():
                raise LaunchError(f"the job does not end: {self._waits(counts)}")
        except BaseException:
            self["job_abort"] = 1
            self._wait()
            raise
        if self["error"]:
            raise LaunchError(
                "the job failed: memory gave an error response, or the kernel was reset"
            )
        if not self["done"]:
            raise LaunchError("the job was lost, since the accelerator was reset")

    def _wait(self) -> bool:
        """Whether the job has ended. False once no stream has moved for too long."""
        self["job_moved"], since = 1, self._now()
        while self["job_busy"]:
            if self._now() - since > self._timeout:
                if not self["job_moved"]:
                    return False
                self["job_moved"], since = 1, self._now()
            self._pause()
        self._may_write = False
        return True

    def _now(self) -> float:
        return time.monotonic()

    def _pause(self) -> None:
        time.sleep(0)

    def _waits(self, counts: Mapping[str, int]) -> str:
        waiting, found, ended = self["job_waiting"], [], []
        for number, (name, stream) in enumerate(STREAMS.items()):
            if not waiting >> number & 1:
                ended += [] if stream["is_input"] else [name]
            elif stream["is_input"]:
                found.append(f"{name} waits for the kernel to take all {counts[name]:,} transfers")
            else:
                came = self[f"{name}_transferred"]
                found.append(
                    f"{name} waits for transfers, and has had {came:,} of {counts[name]:,}"
                )
        if found and all(STREAMS[name]["is_input"] or name in ended for name in STREAMS):
            found += [f"{name} has ended, so its count may be too small" for name in ended]
        return "; ".join(found) or "the kernel's side does not answer, so check its clock and reset"


def _call(buffer: Any, method: str) -> None:
    if hasattr(buffer, method):
        getattr(buffer, method)()


def _no_register(name: str) -> str:
    return f"there is no register {name!r}: there are {', '.join(REGISTERS)}"


def _register(name: str) -> Any:
    if name not in REGISTERS:
        raise InputError(_no_register(name))
    return REGISTERS[name]


def _offsets(register: Any) -> range:
    return range(
        register["offset"], register["offset"] + -(-_width(register["type"]) // 8), WORD_BITS // 8
    )


def _count(given: Any, name: str) -> int:
    if not isinstance(given, int | np.integer) or not 0 <= given < _MOST_ADDRESSES:
        raise InputError(f"{name} is an output, so give the number of transfers, not {given!r}")
    return operator.index(given)


def _width(type: Any) -> int:
    if "element" in type:
        return int(type["length"] * _width(type["element"]))
    return int(sum(map(_width, type["fields"].values())) if "fields" in type else type["width"])


def _pack(type: Any, value: Any, name: str) -> int:
    """A register's bits. An array's first element is lowest, and a struct's first field highest."""
    if "width" in type:
        if np.ndim(value):
            raise InputError(f"{name} takes one value, not {value!r}")
        return int(_raw(type, value, name)) % (1 << int(type["width"]))
    if "element" in type:
        if not hasattr(value, "__len__") or len(value) != type["length"]:
            raise InputError(f"{name} takes {type['length']} values, not {value!r}")
        parts = [(type["element"], value[n], f"{name}[{n}]") for n in range(len(value))][::-1]
    else:
        fields = _fields(type, value, name)
        parts = [(field, fields[key], f"{name}[{key!r}]") for key, field in type["fields"].items()]
    bits = 0
    for part in parts:
        bits = bits << _width(part[0]) | _pack(*part)
    return bits


def _unpack(type: Any, bits: int) -> Any:
    if "element" in type:
        step = _width(type["element"])
        return [_unpack(type["element"], bits >> step * n) for n in range(type["length"])]
    if "fields" in type:
        fields, low = {}, _width(type)
        for name, field in type["fields"].items():
            low -= _width(field)
            fields[name] = _unpack(field, bits >> low)
        return fields
    sign = (1 << type["width"] >> 1) * type["signed"]
    raw = (bits + sign) % (1 << type["width"]) - sign
    return (
        raw if type["width"] > 64 else from_memory(type, np.array([raw], stored_dtype(type))).item()
    )


def _fields(type: Any, value: Any, name: str) -> Mapping[str, Any]:
    """From a dict, a record or a record array, a tuple for one struct, or a list of those."""
    keys = list(type["fields"])
    if "complex" in type and hasattr(value, "imag") and not np.asarray(value).dtype.names:
        return {"re": value.real, "im": value.imag}
    if "complex" in type and isinstance(value, tuple):
        value = list(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, tuple) and len(value) == len(keys):
        return dict(zip(keys, value))
    if isinstance(value, list):
        rows = [_fields(type, row, name) for row in value]
        return {key: [row[key] for row in rows] for key in keys}
    found: Any = getattr(getattr(value, "dtype", None), "names", None)
    if set(value if isinstance(value, Mapping) else found or ()) != set(keys):
        raise InputError(f"{name} needs exactly the fields {', '.join(keys)}")
    return {key: value[key] for key in keys}


def _float(type: Any) -> Any:
    """NumPy knows the names of ml_dtypes once that is imported. Until then, values are bits."""
    return np.dtype(type["float"]) if type.get("float") in np.sctypeDict else None


def _raw(type: Any, given: Any, name: str) -> Any:
    """The integers that stand for some values. Nothing is rounded or wrapped."""
    if isinstance(given, np.ndarray | np.generic):
        values = np.asarray(given)
    else:
        values = np.array(memoryview(given) if isinstance(given, bytes) else given, object)
        values = np.asarray(np.frompyfunc(lambda v: _plain(type, v, name), 1, 1)(values), object)
    if values.dtype.kind in "SUcMm" or values.dtype.names or np.ma.is_masked(given):
        raise InputError(f"{name} takes numbers, not {values.dtype}")
    sign = (1 << type["width"] >> 1) * type["signed"]
    with np.errstate(all="ignore"):
        if (dtype := _float(type)) is not None:
            raw = values.astype(dtype)
            same = (raw.astype(float) == values.astype(float)) | np.isnan(values.astype(float))
            fits, raw = same, raw.view(f"u{dtype.itemsize}")
        else:
            kinds = (np.asarray(v).dtype for v in values.flat) if values.dtype == object else ()
            if "as_bits" in type and any(d.kind in "fV" for d in (values.dtype, *kinds)):
                raise InputError(f"{name} is {_described(type)}")
            if values.dtype.kind not in "iuO":
                values = values.astype(np.uint8 if values.dtype == bool else float)
            raw = np.asarray(values * 2.0 ** type["frac"] if "frac" in type else values)
            fits = (raw >= -sign) & (raw < (1 << type["width"]) - sign)
            if raw.dtype.kind not in "iu":
                fits &= raw % 1 == 0
            if "members" in type:
                fits &= np.isin(raw, list(type["members"].values()))
    if not np.all(fits):
        wrong = values[~np.asarray(fits, bool)].flat[0]
        raise InputError(f"{name} cannot hold {wrong}: it is {_described(type)}")
    return raw


def _plain(type: Any, value: Any, name: str) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str) and value in type.get("members", ()):
        return type["members"][value]
    if isinstance(value, str) or not hasattr(value, "__float__") or np.ndim(value):
        raise InputError(f"{name} cannot hold {value!r}: it is {_described(type)}")
    return value.item() if isinstance(value, np.generic) else value


def _described(type: Any) -> str:
    if "members" in type:
        return f"one of {type['members']}"
    if "as_bits" in type:
        return f"{type['as_bits']}" + ", so give its bits as ints" * (_float(type) is None)
    point = f", of which {type['frac']} follow the point" if "frac" in type else ""
    return f"{'a signed' if type['signed'] else 'an unsigned'} {type['width']} bits{point}"


def stored_dtype(type: Any) -> Any:
    """The dtype of one value in memory."""
    if "element" in type:
        inner = stored_dtype(type["element"])
        return np.dtype((inner.base, (type["length"], *inner.shape)))
    if "fields" in type:
        return np.dtype([(name, stored_dtype(field)) for name, field in type["fields"].items()])
    size = next((n for n in (1, 2, 4) if type["width"] <= 8 * n), -(-type["width"] // 64) * 8)
    return np.dtype(f"V{size}" if size > 8 else f"<{'i' if type['signed'] else 'u'}{size}")


def _columns(
    type: Any, given: Any, name: str, path: tuple[str, ...] = (), axes: tuple[int, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """For each scalar, the fields that lead to it, and its stored form in each transfer."""
    if "element" in type:
        yield from _columns(type["element"], given, name, path, (*axes, type["length"]))
    elif "fields" in type:
        fields = _fields(type, given, name)
        for key, field in type["fields"].items():
            yield from _columns(field, fields[key], f"{name}[{key!r}]", (*path, key), axes)
    else:
        raw, dtype = _raw(type, given, name), stored_dtype(type)
        if raw.size and (raw.ndim <= len(axes) or raw.shape[raw.ndim - len(axes) :] != axes):
            wanted = ", ".join(map(str, ("transfers", *axes)))
            raise InputError(f"{name} has the shape {raw.shape}, but needs ({wanted})")
        if dtype.kind == "V":
            parts = (int(v).to_bytes(dtype.itemsize, "little", signed=int(v) < 0) for v in raw.flat)
            raw = np.frombuffer(b"".join(parts), dtype)
        yield path, raw.astype(dtype).reshape(raw.size // math.prod(axes), *axes)


def to_memory(type: Any, given: Any, name: str) -> Any:
    columns = list(_columns(type, given, name))
    if len(counts := {len(column) for _, column in columns}) > 1:
        raise InputError(f"the fields of {name} have different lengths: {sorted(counts)}")
    stored = np.zeros(counts.pop(), stored_dtype(type))
    for path, column in columns:
        target = stored
        for key in path:
            target = target[key]
        target[...] = column
    return stored


def from_memory(type: Any, stored: Any) -> Any:
    if "element" in type:
        return from_memory(type["element"], stored)
    if "fields" in type:
        fields = {name: from_memory(field, stored[name]) for name, field in type["fields"].items()}
        if type.get("complex"):
            numbers = np.empty(stored.shape, type["complex"])
            numbers.real, numbers.imag = fields["re"], fields["im"]
            return numbers
        dtype = [(name, field.dtype, field.shape[stored.ndim :]) for name, field in fields.items()]
        records = np.empty(stored.shape, dtype).view(np.recarray)
        for name, field in fields.items():
            records[name] = field
        return records
    if stored.dtype.kind == "V":
        ints = [int.from_bytes(bytes(v), "little", signed=type["signed"]) for v in stored.flat]
        return np.array(ints, object).reshape(stored.shape)
    if (dtype := _float(type)) is not None:
        return np.ascontiguousarray(stored).view(dtype)
    return stored * 2.0 ** -type["frac"] if "frac" in type else stored

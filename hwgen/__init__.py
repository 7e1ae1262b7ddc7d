"""Generate hardware accelerators and check them against a compiled reference."""

from hwgen import lang
from hwgen.errors import DesignError, HwgenError, InputError, LaunchError, Mismatch, ToolError
from hwgen.flows.model import Model
from hwgen.lang import *  # noqa: F403

__all__ = [
    "DesignError",
    "HwgenError",
    "InputError",
    "LaunchError",
    "Mismatch",
    "Model",
    "ToolError",
]
__all__ += lang.__all__

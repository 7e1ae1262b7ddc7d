"""Folding a design onto fewer operators, where a row of inputs comes only every few cycles."""

from hwgen.passes.sharing.folding import MAX_INTERVAL, Folder, has_slow_loop

__all__ = ["MAX_INTERVAL", "Folder", "has_slow_loop"]

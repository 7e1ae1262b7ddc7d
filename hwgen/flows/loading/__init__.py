"""Finding a design in a user's file, as the command line names it."""

from hwgen.flows.loading.designs import Maker, load_design, open_design, with_choices

__all__ = ["Maker", "load_design", "open_design", "with_choices"]

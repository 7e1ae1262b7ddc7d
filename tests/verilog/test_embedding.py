import pytest

from hwgen import DesignError, Input, Output, UInt, module, reference, to_pycde


@pytest.mark.parametrize(
    ("x", "y", "refused"),
    [("instance_name", "y", "instance_name"), ("_x", "y", "_x"), ("x", "latency", "latency")],
)
def test_a_port_that_pycde_cannot_name_is_refused(x, y, refused):
    def definition(self):
        getattr(self, y).drive(getattr(self, x))

    members = {x: Input(UInt(4)), y: Output(UInt(4)), "definition": reference(definition)}
    with pytest.raises(DesignError, match=f"Copy.{refused} has a name that this port cannot"):
        to_pycde(module(type("Copy", (), members))())

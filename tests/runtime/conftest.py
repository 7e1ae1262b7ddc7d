import pytest

from hwgen.runtime import Device


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("cuda_device")
    return Device(request.param)

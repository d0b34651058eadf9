import pytest


@pytest.fixture(params=["reference", "cpu", "cuda"])
def each_device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else request.param

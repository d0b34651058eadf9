"""A test that takes `draw` runs once for each of its seeds."""

import os

import pytest

from oracles import Draw


def pytest_configure(config):
    config.addinivalue_line("markers", "seeds(count): how many random cases the test runs")


def pytest_generate_tests(metafunc):
    if "draw" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("seeds")
        count = (marker.args[0] if marker else 12) * (
            10 if os.environ.get("TENON_TEST_FULL") else 1
        )
        metafunc.parametrize("draw", range(count), indirect=True)


@pytest.fixture
def draw(request):
    return Draw(request.param)

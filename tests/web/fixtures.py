"""The npm package, and the places where it runs. `make test-web` builds and installs them."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import javascript
from web import browser


def require(is_present, what):
    """CI sets TENON_TEST_WEB=strict, and there nothing may be skipped."""
    if not is_present:
        stop = pytest.fail if os.environ.get("TENON_TEST_WEB") == "strict" else pytest.skip
        stop(f"needs {what}")


@pytest.fixture(scope="session")
def package():
    if not os.environ.get("TENON_TEST_WEB"):
        pytest.skip("runs in `make test-web`")
    return javascript.PACKAGE


@pytest.fixture(scope="session")
def node(package):
    require(shutil.which("node"), "Node.js")
    with closing(javascript.Node()) as host:
        yield host


@pytest.fixture(scope="session")
def origin(root, tmp_path_factory):
    """Of a server of the checkout, the temporary folders and the test data."""
    from ops import conformance

    data = Path(os.environ.get("TENON_TEST_DATA") or root).absolute()
    with browser.serving(
        [root, tmp_path_factory.getbasetemp(), data, conformance.FOLDER]
    ) as address:
        yield address


@pytest.fixture(scope="session")
def chromium(package):
    require(browser.find_chromium(), "Chromium")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        closing(browser.launch(playwright, browser.WEBGPU_FLAGS)) as opened,
    ):
        yield opened


@pytest.fixture
def tab(chromium, origin):
    with closing(chromium.new_page()) as page:
        yield browser.Tab(page, origin)


@pytest.fixture
def gpu_tab(request):
    """A tab that has a WebGPU adapter, or with TENON_TEST_WEB=deno, Deno on the machine's own."""
    if os.environ.get("TENON_TEST_WEB") == "deno":
        host = javascript.Node(javascript.DENO)
        request.addfinalizer(host.close)
        return host
    tab = request.getfixturevalue("tab")
    require(
        tab.page.evaluate("async () => !!(await navigator.gpu?.requestAdapter())"),
        "a WebGPU adapter",
    )
    return tab

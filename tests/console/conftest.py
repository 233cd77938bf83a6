import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.tab import KEY, Tab
from tests.service import Service


@pytest.fixture(scope="package")
def keyed(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("keyed"), key=KEY) as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install Chromium, or set CHROMIUM to the path of it or of Chrome"
    expect.set_options(timeout=280_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def locked_tab(browser, keyed):
    with browser.new_context() as context:
        yield (tab := Tab(context, keyed.url))
    assert tab.faults == []


@pytest.fixture
def tab(locked_tab):
    locked_tab.unlock()
    return locked_tab

"""The browser that NEO_BROWSER names, and tabs on a throwaway Neo."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from world import PATIENCE, TOKEN, World

BROWSER = os.environ["NEO_BROWSER"]
SCREENSHOTS = Path(os.environ["NEO_TEST_CACHE"]) / "screenshots" / BROWSER
AXE = Path(__file__).parents[3] / "node_modules/axe-core/axe.min.js"
DEADLINE = int(os.environ.get("NEO_PAGE_SECONDS", PATIENCE)) * 1000
DESKTOP, PHONE = {"width": 1200, "height": 860}, {"width": 390, "height": 780}
# Firefox reports these as errors of the page, when a test reloads it or stops the server.
LOST_SOCKET = re.compile(r"The connection to ws://\S+ was interrupted|establish a connection to the server at ws://")
expect.set_options(timeout=DEADLINE)


class Tab:
    def __init__(self, page, world, troubles):
        self.page, self.world, self.troubles = page, world, troubles
        page.set_default_timeout(DEADLINE)
        page.on("pageerror", lambda error: LOST_SOCKET.search(str(error)) or troubles.append(error))
        page.on(
            "console",
            lambda message: "Content-Security" in message.text.replace(" ", "-") and troubles.append(message.text),
        )
        page.on("request", lambda own: own.url.startswith((world.url, "data:", "blob:")) or troubles.append(own.url))

    def __call__(self, selector, text=None):
        return self.page.locator(selector, has_text=text)

    def go(self, route):
        self.page.evaluate("route => { location.hash = route }", f"#/{route}")
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).last

    def press(self, name):
        self.button(name).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def send(self, text):
        self.field("Message").fill(text)
        self.field("Message").press("Enter")

    def sees(self, text):
        expect(self("body")).to_contain_text(text)

    def has_ended(self, turns):
        expect(self(".turn:not([data-status=open])")).to_have_count(turns)

    def frames(self):
        self.page.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))"
        )

    def until(self, holds):
        deadline = time.monotonic() + DEADLINE / 1000
        while not holds():
            assert time.monotonic() < deadline, "it never came"
            self.frames()

    def look(self, name):
        """Checks the screen with axe and keeps a picture of it, in both themes and at both sizes."""
        earlier = len(self.troubles)
        self.page.evaluate(AXE.read_text())
        for size in [PHONE, DESKTOP]:
            self.page.set_viewport_size(size)
            for scheme in ["dark", "light"]:
                self.page.evaluate("scheme => { document.documentElement.style.colorScheme = scheme }", scheme)
                self.frames()
                self.frames()
                self.page.screenshot(path=SCREENSHOTS / f"{name}-{size['width']}-{scheme}.png", caret="initial")
                faults = self.page.evaluate("axe.run({ resultTypes: ['violations'] }).then(own => own.violations)")
                assert [(fault["id"], fault["nodes"][0]["html"][:200]) for fault in faults] == [], (name, size, scheme)
            wide = "[...document.querySelectorAll('html, .scroller')].filter(own => own.scrollWidth > own.clientWidth)"
            assert self.page.evaluate(f"{wide}.length") == 0, (name, size)
            if size == PHONE:
                low = "all => all.filter(own => own.offsetHeight && own.offsetHeight < 44).map(own => own.outerHTML)"
                assert self("button").evaluate_all(low) == [], name
        # In Firefox, a screenshot adds a style of its own, which the page's policy refuses.
        self.troubles[earlier:] = [own for own in self.troubles[earlier:] if "inline style" not in str(own)]


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def browser(downloads):
    with sync_playwright() as playwright:
        if BROWSER == "firefox":
            program = shutil.which("firefox-esr") or shutil.which("firefox")
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program, downloads_path=downloads)
        else:
            yield playwright.chromium.launch(executable_path=shutil.which("chromium"), downloads_path=downloads)


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    yield world
    if world.server:
        world.server.kill()


@pytest.fixture
def open_tab(browser, world):
    context, troubles = browser.new_context(viewport=DESKTOP), []

    def open_tab(route="", token=TOKEN):
        if not world.server:
            world.serve()
        tab = Tab(context.new_page(), world, troubles)
        tab.page.goto(f"{world.url}/#token={token}" if token else world.url)
        expect(tab("h1")).to_be_visible()
        return tab.go(route) if route else tab

    yield open_tab
    context.close()
    assert troubles == []


@pytest.fixture
def tab(open_tab):
    return open_tab()

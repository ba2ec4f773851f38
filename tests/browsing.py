"""Reads a report in a real browser, as its reader would."""

import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 380, "height": 740}
_GRIDS = {"Strata", "Attention heads"}  # whose charts may have more columns than fit, and then scroll

# The page's policy allows no `eval`, which Playwright's own way of waiting needs.
_UNTIL = """() => new Promise((resolve, reject) => {
    const end = Date.now() + 20000;
    const look = () => (%s) ? resolve() : Date.now() > end ? reject(new Error("waited in vain")) : setTimeout(look, 10);
    look();
})"""
_IS_DRAWN = "document.body?.dataset.drawn === (location.hash || '#')"
_ROWS = "(table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent))"
_LOOK = """() => {
    const shown = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
    const charts = shown(".chart").slice(0, 8);
    const scale = (text) => Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
    const sizes = shown("main svg text").map((text) => parseFloat(getComputedStyle(text).fontSize) * scale(text));
    const names = shown(".chart [aria-label]").map((mark) => mark.ariaLabel);
    return {
        marks: charts.map((chart) => chart.querySelectorAll("[role=img][aria-label]").length),
        overhangs: [document.documentElement, ...charts].map((box) => box.scrollWidth - box.clientWidth),
        smallest_text: Math.min(99, ...sizes),
        parts: shown("main :is(.chart svg, tbody tr, .card)").length,
        words: [document.querySelector("main").innerText, ...names].join(" "),
    };
}"""


class Reader:
    def __init__(self, page):
        self.page, self.faults, self.requests, self.places = page, [], [], []
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, place, section="", **values):
        """`place` is a report's folder, or the address of a viewer."""
        self.places.append((place / "index.html").as_uri() if isinstance(place, Path) else place)
        self.page.goto(self.places[-1] + (f"#{section}?{urlencode(values)}".rstrip("?") if section else ""))
        return self.drawn()

    def drawn(self):
        self.until(_IS_DRAWN)
        return self.page

    def until(self, condition):
        self.page.evaluate(_UNTIL % condition)

    def click(self, target):
        self._found(target).click()
        self.drawn()

    def go_to(self, title):
        self.click(self.page.locator("nav").get_by_role("link", name=title, exact=True))

    def choose(self, label, value):
        self.page.locator(f"label:text-matches('^{label}') > select:visible").select_option(value)
        self.drawn()

    def type(self, target, text):
        before = self.page.evaluate("location.hash")
        self._found(target).fill(text)
        self.until(f"location.hash !== {before!r}")
        self.drawn()

    def back(self):
        self.page.go_back()
        self.drawn()

    def reload(self):
        self.page.reload()
        self.drawn()

    def download(self, target):
        with self.page.expect_download() as started:
            self._found(target).click()
        return Path(started.value.path()).read_bytes()

    def text(self, selector):
        return self._found(selector).text_content()

    def sections(self):
        return self.page.locator("nav a").all_text_contents()

    def rows(self, selector="section:visible table:visible"):
        """Give the rows of the first such table, each by its headers."""
        headers, *rows = self._found(selector).evaluate(_ROWS)
        return [dict(zip(headers, row, strict=True)) for row in rows]

    def marks(self, selector="section:visible .chart:visible"):
        """Give what each mark of the first such chart says of itself."""
        return self._found(selector).locator("[role=img][aria-label]").evaluate_all("all => all.map(m => m.ariaLabel)")

    def tour(self):
        """Look at every section, on a desktop and on a phone, and give their titles."""
        for size in PHONE, DESKTOP:
            self.page.set_viewport_size(size)
            for title in self.sections():
                self.go_to(title)
                look = self.page.evaluate(_LOOK)
                where = f"{title}, {size['width']} pixels wide"
                assert look["parts"] and all(look["marks"]), where
                assert max(look["overhangs"][: 1 if title in _GRIDS else None]) <= 1, where
                assert look["smallest_text"] >= 9.99, where
                assert not {"NaN", "undefined", "[object", "null"} & set(look["words"].split()), where
        return self.sections()

    def _found(self, target):
        return (self.page.locator(target) if isinstance(target, str) else target).first


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def reader(browser):
    """Afterwards, it checks that no page raised an error, or asked for anything but itself or its own viewer."""
    with browser.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(20_000)
        reader = Reader(context.new_page())
        yield reader
    assert reader.faults == []
    assert [url for url in reader.requests if not url.startswith(("data:", "blob:", *reader.places))] == []

"""Times taken inside the page, so that Playwright's own round trips are left out."""

from dataclasses import dataclass

from playwright.sync_api import Browser, Page

from benchmarks.results import require
from tests.support.browser import open_page

PATIENCE_MS = 60_000
CHAT_INPUT = '[data-testid="stChatInputTextArea"]:enabled'
CHART = ".js-plotly-plot .trace"

_DRAWN = """(selector, text) =>
    document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-testid="stSkeleton"], [data-stale="true"]')
    && [...document.querySelectorAll(selector)].some((e) => e.textContent.includes(text))"""
_UNTIL_DRAWN = f"""([selector, text, link, patience]) => new Promise((resolve, reject) => {{
    const start = link ? performance.now() : 0;
    const look = () => {{
        const taken = performance.now() - start;
        if (({_DRAWN})(selector, text)) resolve(taken);
        else if (document.querySelector('[data-testid="stAlertContentError"]')) resolve(null);
        else if (taken < patience) requestAnimationFrame(look);
        else reject(new Error(`The page never drew ${{selector}} ${{text}}`));
    }};
    link?.click();
    look();
}})"""
# Only what changed is read, so that watching costs a long page no more than a short one.
_WATCH_FOR = """([marker, patience]) => { window.firstToken = new Promise((resolve) => {
    let start;
    addEventListener("keydown", (key) => { start = key.timeStamp; }, {capture: true, once: true});
    new MutationObserver((changes, observer) => {
        const nodes = changes.flatMap((change) =>
            change.type === "childList" ? [...change.addedNodes] : [change.target]);
        if (nodes.some((node) => node.textContent.includes(marker))) {
            observer.disconnect();
            requestAnimationFrame(() => resolve(performance.now() - start));
        }
    }).observe(document.body, {childList: true, subtree: true, characterData: true});
    setTimeout(() => resolve(null), patience);
}); }"""


@dataclass(frozen=True)
class Sign:
    """An element that is there once a page has drawn what it is for."""

    selector: str
    text: str = ""


def tab(browser: Browser) -> Page:
    page: Page = open_page(browser)
    page.set_default_timeout(PATIENCE_MS)
    return page


def load(page: Page, url: str, sign: Sign) -> float:
    """Seconds from asking for a Streamlit page until it has drawn."""
    page.goto(url, wait_until="commit")
    return _until_drawn(page, sign, None)


def click(page: Page, link: Sign, sign: Sign) -> float:
    """Seconds from a click until the Streamlit page that it opens has drawn."""
    element = page.locator(link.selector, has_text=link.text).first.element_handle()
    return _until_drawn(page, sign, element)


def first_token(page: Page, box: str, text: str, marker: str) -> float:
    """Seconds from Enter in a chat box until the frame that shows the marker."""
    page.locator(box).fill(text)
    page.wait_for_timeout(300)
    page.evaluate(_WATCH_FOR, [marker, PATIENCE_MS])
    page.keyboard.press("Enter")
    taken = page.evaluate("window.firstToken")
    require(taken, f"{page.url} never showed the answer")
    return float(taken) / 1000


def _until_drawn(page: Page, sign: Sign, link: object) -> float:
    taken = page.evaluate(_UNTIL_DRAWN, [sign.selector, sign.text, link, PATIENCE_MS])
    failure = page.get_by_text("This page failed with")
    require(taken is not None and not failure.count(), f"{page.url} shows an error")
    return float(taken) / 1000

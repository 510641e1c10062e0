"""The address of each thread, run, span, approval, comparison and agent.

links.timeline(run_id, span=3).show("Timeline")   # a link that keeps the session
links.chat(thread_id).open()                      # go there now
links.approvals(approval_id).url                  # for Markdown and link columns
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from agent_lib.ui.site import SITE

PAGES = {
    "chat": ":material/forum:",
    "timeline": ":material/view_timeline:",
    "approvals": ":material/approval:",
    "compare": ":material/compare_arrows:",
    "usage": ":material/monitoring:",
    "agents": ":material/smart_toy:",
}
"""Each page's icon, in the order of the navigation."""
HOME = "chat"


def page_file(page: str) -> Path:
    return SITE / "pages" / f"{page}.py"


@dataclass(frozen=True)
class Link:
    page: str
    query: dict[str, str]

    @property
    def url(self) -> str:
        path = "/" if self.page == HOME else f"/{self.page}"
        return f"{path}?{urlencode(self.query)}" if self.query else path

    def show(self, label: str, **options: Any) -> None:
        """`label` is Markdown. `options` are those of `st.page_link`."""
        options.setdefault("icon", PAGES[self.page])
        st.page_link(page_file(self.page), label=label, query_params=self.query, **options)

    def open(self) -> None:
        st.switch_page(page_file(self.page), query_params=self.query)


def chat(thread: str | None = None) -> Link:
    return _link("chat", thread=thread)


def timeline(run: str | None = None, span: int | None = None) -> Link:
    return _link("timeline", run=run, span=span)


def approvals(approval: str | None = None) -> Link:
    return _link("approvals", approval=approval)


def compare(run: str | None = None, *, comparison: str | None = None) -> Link:
    return _link("compare", run=run, comparison=comparison)


def usage() -> Link:
    return _link("usage")


def agents(agent: str | None = None) -> Link:
    return _link("agents", agent=agent)


def _link(page: str, **query: str | int | None) -> Link:
    return Link(page, {name: str(value) for name, value in query.items() if value is not None})

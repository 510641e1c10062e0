"""Keeps each image and download to the people for whom a page made it.

Streamlit serves them by a hash of their content, to anyone who has the URL.
"""

import threading
from pathlib import PurePosixPath
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import runtime

from agent_lib.records.people import Person
from agent_lib.ui.signin.sessions import Sessions


class Media:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._made_for: dict[str, set[Person]] = {}
        self._lock = threading.Lock()

    def watch(self) -> None:
        """Call this once Streamlit's runtime exists."""
        storage: Any = runtime.get_instance().media_file_mgr._storage
        load, delete = storage.load_and_get_id, storage.delete_file

        def load_and_note(*args: Any, **kwargs: Any) -> str:
            file_id: str = load(*args, **kwargs)
            if session := self._sessions.current():
                with self._lock:
                    self._made_for.setdefault(file_id, set()).add(session.person)
            return file_id

        def delete_and_forget(file_id: str) -> None:
            delete(file_id)
            with self._lock:
                self._made_for.pop(file_id, None)

        storage.load_and_get_id, storage.delete_file = load_and_note, delete_and_forget

    def guarding(self, app: ASGIApp, person: Person) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_uncached(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message)["Cache-Control"] = "no-store"
                await send(message)

            path = PurePosixPath(scope["path"])
            if "media" not in path.parts[:2]:
                await app(scope, receive, send)
            elif path.parent.name == "media" and person in self._made_for.get(path.stem, ()):
                await app(scope, receive, send_uncached)
            else:
                await PlainTextResponse("File not found", 404)(scope, receive, send)

        return guarded

"""The facade as one person may use it."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from typing import Any

from agent_lib.agents.settings import ApprovalSettings, Settings
from agent_lib.api.access.rights import Rights
from agent_lib.api.access.rules import RULES, Rule
from agent_lib.api.section import Section
from agent_lib.records.errors import Forbidden
from agent_lib.records.runs import Run

_signature = cache(signature)


class View:
    """Has the sections of `Hookline`, the settings that pages show, and nothing else of it."""

    def __init__(self, facade: Any, rights: Rights) -> None:
        self.person = rights.person
        self._facade = facade
        self._rights = rights

    @property
    def settings(self) -> Settings:
        settings = self._facade.settings
        return Settings.model_construct(
            limits=settings.limits,
            approvals=ApprovalSettings(expire_after=settings.approvals.expire_after),
        )

    def __getattr__(self, name: str) -> "_Guarded":
        if name not in RULES:
            raise _refusal(name)
        return _Guarded(getattr(self._facade, name), RULES[name], self._rights)


class _Guarded:
    def __init__(self, section: object, rules: dict[str, Rule], rights: Rights) -> None:
        if isinstance(section, Section):
            section = section._acting_for(rights.person)
        self._section = section
        self._rules = rules
        self._rights = rights

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in self._rules:
            raise _refusal(name)
        method = getattr(type(self._section), name)

        def guarded(*args: Any, **kwargs: Any) -> Any:
            call = _signature(method).bind(self._section, *args, **kwargs)
            call.apply_defaults()
            self._rules[name](self._rights, call.arguments)
            result = method(*call.args, **call.kwargs)
            return self._rights.shown(result) if isinstance(result, Run) else result

        return guarded


def _refusal(name: str) -> Exception:
    if name.startswith("_"):
        return AttributeError(name)
    return Forbidden(f"{name!r} is only for commands and scripts on the server.")

"""Wrappers that give a contender's run its faults and overlays. Elsewhere they change nothing."""

import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial, wraps
from typing import Any

import httpx2
from langchain_core.language_models import BaseChatModel
from langgraph._internal._constants import CONF, CONFIG_KEY_RUNTIME
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from agent_lib.agents.agent import Agent
from agent_lib.runs.comparison.faults import ModelCall, on_the_wire
from agent_lib.runs.comparison.guards import ContenderGuards
from agent_lib.runs.comparison.tools import emulating
from agent_lib.runs.comparison.wire import Transport
from agent_lib.storage.memories import DatabaseStore
from agent_lib.tracing.blueprint import blueprint_of
from agent_lib.tracing.recorder import current

Method = Callable[..., Any]

_lock = threading.Lock()
_wrapped: set[tuple[type, str]] = set()


def intercept(agents: Iterable[Agent]) -> None:
    """Safe to call again. The agents' kinds of store are wrapped too, for code that holds one."""
    stores = {DatabaseStore} | {
        type(store)
        for agent in agents
        for store in (agent.graph.store, *(b.arguments.get("store") for b in agent.blueprints))
        if isinstance(store, BaseStore)
    }
    wanted: list[tuple[type, str, Callable[[Method], Method]]] = [
        (BaseChatModel, "_generate_with_cache", _invoking),
        (BaseChatModel, "_agenerate_with_cache", _ainvoking),
        (BaseChatModel, "stream", _streaming),
        (BaseChatModel, "astream", _streaming),
        (httpx2.Client, "_transport_for_url", _sending),
        (httpx2.AsyncClient, "_transport_for_url", _sending),
        (Pregel, "stream", _running_graph),
        (Pregel, "astream", _running_graph),
        *((store, name, _storing) for store in stores for name in ("batch", "abatch")),
    ]
    with _lock:
        for owner, name, wrap in wanted:
            if (owner, name) not in _wrapped:
                original = getattr(owner, name)
                setattr(owner, name, wraps(original)(wrap(original)))
                _wrapped.add((owner, name))


def _guards() -> ContenderGuards | None:
    frame = current.get()
    policy = frame and frame.recorder.policy
    return policy if isinstance(policy, ContenderGuards) else None


def _stand_in(model: BaseChatModel) -> tuple[BaseChatModel, ModelCall | None]:
    """A copy for one call, which reaches the model through the faults. The model is untouched."""
    guards, frame = _guards(), current.get()
    if guards is None or frame is None or "_stream" in vars(model):
        return model, None
    # A cached reply would be timed as if the model had given it, and a cut one would be cached.
    copy = model.model_copy(update={"cache": False})
    if emulating.get():
        return copy, None
    call = ModelCall(guards.execution, guards.injector, frame, model)
    vars(copy).update(
        _stream=partial(call.stream, model._stream),
        _astream=partial(call.astream, model._astream),
        _generate=wraps(model._generate)(partial(call.generate, model._generate)),
        _agenerate=wraps(model._agenerate)(partial(call.agenerate, model._agenerate)),
    )
    return copy, call


def _invoking(original: Method) -> Method:
    def generate(self: BaseChatModel, *args: Any, **kwargs: Any) -> Any:
        model, call = _stand_in(self)
        with call.labelling() if call else nullcontext():
            return original(model, *args, **kwargs)

    return generate


def _ainvoking(original: Method) -> Method:
    async def agenerate(self: BaseChatModel, *args: Any, **kwargs: Any) -> Any:
        model, call = _stand_in(self)
        with call.labelling() if call else nullcontext():
            return await original(model, *args, **kwargs)

    return agenerate


def _streaming(original: Method) -> Method:
    return lambda self, *args, **kwargs: original(_stand_in(self)[0], *args, **kwargs)


def _sending(original: Method) -> Method:
    def transport_for(client: Any, url: Any) -> Any:
        transport, call = original(client, url), on_the_wire.get()
        return Transport(transport, call) if call else transport

    return transport_for


def _running_graph(original: Method) -> Method:
    """This reaches the contender's own graph, and subagents with a store or saver of their own."""

    def stream(self: Any, input: Any, config: Any = None, **options: Any) -> Any:
        if guards := _guards():
            if blueprint := blueprint_of(self):
                guards.admit(blueprint)
            runtime = (config or {}).get(CONF, {}).get(CONFIG_KEY_RUNTIME)
            if runtime and runtime.store is not None:
                runtime = runtime.override(store=guards.overlays.store(runtime.store))
                config = {**config, CONF: {**config[CONF], CONFIG_KEY_RUNTIME: runtime}}
            changes: dict[str, Any] = {}
            saver = self.checkpointer
            if self.store is not None:
                changes["store"] = guards.overlays.store(self.store)
            if isinstance(saver, BaseCheckpointSaver) and saver is not guards.execution.saver:
                changes["checkpointer"] = guards.overlays.saver(saver)
            self = self.copy(changes) if changes else self
        return original(self, input, config, **options)

    return stream


def _storing(original: Method) -> Method:
    def batch(self: BaseStore, ops: Any) -> Any:
        if guards := _guards():
            return getattr(guards.overlays.store(self), original.__name__)(ops)
        return original(self, ops)

    return batch

"""Running specs, and reading what their middleware did."""

import os
from pathlib import Path

from langchain_core.messages import convert_to_messages

from agent_lib import Hookline
from agent_lib.agents.demo import ScriptedModel
from tests.support.provider import Call, Reply


def configured(toml="", **environment):
    """A Hookline with this `hookline.toml`, in the test's own working directory."""
    Path("hookline.toml").write_text(toml)
    os.environ.update(environment)
    return Hookline(db="hookline.db")


def saved(hookline, *middleware, **spec):
    hookline.agents.save("trial", {"middleware": list(middleware), **spec})
    return hookline.agents.get("trial")


def decide(hookline, run, decision, *details):
    assert run.status == "paused", run
    return getattr(hookline.approvals, decision)(run.approvals[0].id, *details)


def spans_of(hookline, run, kind):
    return [span for span in hookline.traces.get(run.run_id).spans if span.kind == kind]


def changes_of(hookline, run, name):
    """The last change of each kind that the trace attributes to a middleware."""
    spans = (span for span in spans_of(hookline, run, "hook") if span.name == name)
    return {change.kind: change for span in spans for change in span.changes if not change.private}


def last_request(hookline, run):
    return hookline.traces.request(run.run_id, spans_of(hookline, run, "model")[-1])


def follow_script(request):
    """For `provider.respond`: answer over HTTP as the scripted model would."""
    options = {
        key: request.body[key] for key in ("tools", "response_format") if key in request.body
    }
    if request.body.get("tool_choice") == "required":
        options["tool_choice"] = "any"
    reply = ScriptedModel().invoke(convert_to_messages(request.messages), **options)
    calls = [
        Call(call["name"], call["args"], f"call_{len(request.messages)}_{number}")
        for number, call in enumerate(reply.tool_calls)
    ]
    return Reply(reply.text, calls)

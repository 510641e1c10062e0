import pytest

from agent_lib.records.comparisons import Contender, Plan
from agent_lib.records.errors import InvalidInput
from tests.support.chat import png
from tests.support.specs import configured


def test_no_image_reaches_a_model_that_takes_none(provider):
    provider.respond(lambda request: "Seen")
    with configured("[models.blind]\ninputs = []", **provider.env("seeing")) as hookline:
        image = hookline.threads.attach("a.png", png())
        first = hookline.ask("assistant", "Look", thread_id="t", blocks=[image])
        second = hookline.ask("assistant", "And now?", thread_id="t")
        again = {"thread_id": "t", "model": "blind"}
        refusal = "model blind cannot take images, and {} holds a.png"

        for instead_of in (second.run_id, None):
            with pytest.raises(InvalidInput, match=refusal.format("an earlier turn")):
                hookline.runs.start(None, "And now?", instead_of=instead_of, **again)
        for run, where in ((first, "this message"), (second, "an earlier turn")):
            for chain in (("blind",), ("seeing", "blind")):
                plan = Plan((Contender(), Contender(chain)), source_run_id=run.run_id)
                with pytest.raises(InvalidInput, match=refusal.format(where)):
                    hookline.comparisons.start(None, plan)
        assert len(provider.requests) == 2

        without = hookline.runs.start(None, "No image", instead_of=first.run_id, **again)
        assert hookline.runs.wait(without.run_id).answer == "Seen"

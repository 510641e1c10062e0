from agent_lib.commands.trace import trace
from tests.support.shop import QUESTION, shop


def test_the_account_comes_before_the_spans(hookline, db, provider, capsys):
    run = hookline.ask(hookline.load(shop(provider)), QUESTION)
    trace(run.run_id, db=db)
    _, account, spans = capsys.readouterr().out.split("\n\n")
    assert "Discounts changed the arguments of quote: quantity: 100 → 10" in account
    assert "Audit" not in account
    assert "Audit.after_model" in spans
    assert spans.count("✗") == 1

from agent_lib.records.events import Progress, Restart, Said, Token
from agent_lib.records.messages import Message
from agent_lib.ui.chat.progress import LiveTurn


def after(*events):
    turn = LiveTurn()
    for event in events:
        turn.take(event)
    return turn


def test_a_new_attempt_replaces_text_and_reasoning():
    turn = after(Restart("a"), Token("hm", "reasoning"), Token("Wro"), Restart("b"), Token("Right"))
    assert (turn.text, turn.reasoning, turn.model, turn.failed_model) == ("Right", "", "b", "a")


def test_a_reply_supersedes_its_tokens_and_a_rewrite_replaces_it():
    raw, rewritten = Message("assistant", "raw", "1"), Message("assistant", "clean", "1")
    turn = after(Restart("a"), Progress(1), Token("raw"), Said(raw), Said(rewritten), Restart("a"))
    assert (turn.messages, turn.text, turn.failed_model) == ([rewritten], "", "")
    assert not turn.notes

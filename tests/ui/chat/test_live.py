import threading

from playwright.sync_api import expect

from tests.support.provider import Call, Reply


def held(text, after, **options):
    return Reply(text, gate=threading.Event(), gate_after=after, **options)


def test_a_reload_another_page_and_a_second_tab_lose_nothing(chat, open_chat, provider):
    provider.reply(reply := held("one two three four", after=2))
    chat.send("Count")
    expect(chat.answers).to_contain_text("one two")
    expect(chat.page.get_by_text("Chat with")).to_have_count(0)
    chat.page.reload()
    expect(chat.answers).to_contain_text("one two")
    other = open_chat(f"thread={chat.thread_id}")
    expect(other.answers).to_contain_text("one two")

    other.send("Too soon")
    expect(other.page.get_by_text("The agent was still answering")).to_be_visible()
    chat.page.get_by_role("link", name="Approvals").click()
    expect(chat.box).to_have_count(0)
    reply.gate.set()
    other.finished("one two three four")
    chat.page.get_by_role("link", name="Chat").first.click()
    chat.finished("one two three four")

    chat.box.fill("Half typed")
    other.button("Send again").click()
    chat.shows("Count", "Too soon")
    chat.finished("Too soon")
    expect(chat.box).to_have_value("Half typed")
    assert len(provider.requests) == 2


def test_a_slow_send_still_opens_its_thread_and_back_leaves_it(chat, script):
    # While this holds the database, the page's timers ask for reruns with the old address.
    with script._services.db.write():
        chat.send("Held up")
        chat.page.wait_for_timeout(2000)
    chat.finished("Held up")
    assert script.threads.get(chat.thread_id).title == "Held up"
    chat.page.wait_for_timeout(2000)
    chat.page.go_back()
    expect(chat.page.get_by_text("Chat with main")).to_be_visible()


def test_a_fallback_replaces_the_partial_answer_and_says_why(open_chat, provider):
    chat = open_chat("agent=backed")
    provider.reply(dying := held("doomed words never end", after=2, drop_after=2), model="main")
    provider.reply(rescue := held("Fresh start here", after=1), model="backup")
    chat.send("Hello")
    expect(chat.answers).to_contain_text("doomed words")
    dying.gate.set()
    expect(chat.answers).to_contain_text("backup is answering in place of main")
    expect(chat.answers).to_contain_text("Fresh")
    expect(chat.answers).not_to_contain_text("doomed")
    rescue.gate.set()
    chat.finished("Fresh start here")
    expect(chat.answers).not_to_contain_text("doomed")
    expect(chat.answers).to_contain_text("switched to backup after")
    chat.answers.get_by_role("link", name="Fallback").click()
    chat.page.wait_for_url("**/timeline?run=*&span=*")


def test_stop_keeps_the_partial_answer_and_continue_repeats_no_tool(chat, provider):
    provider.reply(Call("buy", {"item": "tea"}), reply := held("You now have tea", after=2))
    chat.send("Buy tea")
    expect(chat.answers).to_contain_text("You now")
    chat.button("Stop").click()
    chat.finished("This answer was cut short")
    expect(chat.answers).to_contain_text("You now")
    reply.gate.set()
    chat.button("Continue").click()
    chat.finished("ada has bread tea")
    expect(chat.answers).not_to_contain_text("cut short")
    assert [m["role"] for m in provider.requests[-1].messages].count("tool") == 1


def test_todos_progress_and_subagents_show_live_but_never_as_the_answer(chat, provider, dashboard):
    todos = [{"content": "Ask the researcher", "status": "in_progress"}]
    provider.reply(Call("write_todos", {"todos": todos}), Call("delegate", {"task": "dig"}), "Done")
    inner = held("INNER words that go on", after=3)
    provider.reply(Call("wait_for", {"file": "go"}), inner, model="inner")
    chat.send("Research")
    expect(chat.answers.get_by_text("To do").locator("..")).to_contain_text("Ask the researcher")
    expect(chat.answers).to_contain_text('researcher calls wait_for file="go"')
    expect(chat.answers).to_contain_text("Looking for go")
    (dashboard.cwd / "go").touch()
    assert provider.holding.wait(30)
    chat.page.reload()
    expect(chat.answers).to_contain_text("Looking for go")
    expect(chat.answers).not_to_contain_text("INNER")
    inner.gate.set()
    chat.finished("Done")
    expect(chat.answers).not_to_contain_text("INNER")


def test_reasoning_is_folded_and_the_answer_has_its_figures(open_chat, provider):
    chat = open_chat("agent=assistant")
    provider.reply(reply := held("Forty two", after=4, reasoning="Six times seven"))
    chat.send("Think")
    expect(chat.answers).to_contain_text("Forty")
    expect(chat.answers.get_by_text("Reasoning")).to_be_visible()
    reply.gate.set()
    chat.finished("Forty two")
    expect(chat.answers).to_contain_text("thinker · 10 in · 5 out · $0.02 · ")
    expect(chat.answers.get_by_text("Six times seven")).to_be_hidden()
    chat.answers.get_by_text("Reasoning").click()
    expect(chat.answers.get_by_text("Six times seven")).to_be_visible()


def test_a_run_of_another_process_appears_and_streams(chat, provider, script, dashboard):
    agent = script.load(dashboard.cwd / "langgraph.json")
    provider.reply(reply := held("from afar it came", after=2))
    script.runs.start(agent, "Sent by a script")
    chat.button("Sent by a script", chat.sidebar).click()
    expect(chat.answers).to_contain_text("from afar")
    reply.gate.set()
    chat.finished("from afar it came")

    with script.record():
        agent.graph.invoke({"messages": ["Recorded elsewhere"]})
    chat.button("Recorded elsewhere", chat.sidebar).click()
    chat.finished("Recorded elsewhere")
    expect(chat.box).to_be_disabled()
    for action in ("Edit", "Regenerate"):
        expect(chat.button(action)).to_have_count(0)

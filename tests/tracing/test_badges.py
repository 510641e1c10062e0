def test_each_prompt_of_the_guarded_agent_earns_its_own_badge(hookline):
    agent = hookline.load("guarded")
    runs = [hookline.ask(agent, each.prompt) for each in agent.suggestions]
    assert [[badge.kind for badge in run.badges] for run in runs] == [
        ["redaction", "redaction"],
        ["redaction"],
        ["ended"],
        ["replaced"],
        ["limit"],
    ]

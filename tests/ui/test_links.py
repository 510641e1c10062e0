from agent_lib.ui import links


def test_urls():
    assert links.chat().url == "/"
    assert links.chat("a&b) 中").url == "/?thread=a%26b%29+%E4%B8%AD"
    assert links.timeline("r", span=3).url == "/timeline?run=r&span=3"
    assert links.approvals("a").url == "/approvals?approval=a"
    assert links.compare("r").url == "/compare?run=r"
    assert links.compare(comparison="c").url == "/compare?comparison=c"
    assert links.usage().url == "/usage"
    assert links.agents("x").url == "/agents?agent=x"

import pytest


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("What time is it?", "in Asia/Kolkata (UTC+0530)"),
        ("What time is it in tokyo?", "in Asia/Tokyo (UTC+0900)"),
        ('current_time {"timezone": "Asia/Tokio"}', "such as Asia/Tokyo"),
    ],
)
def test_the_zone_asked_for_or_the_users_own(hookline, prompt, answer):
    assert answer in hookline.ask("assistant", prompt, context={"timezone": "Asia/Kolkata"}).answer

import pytest

from agent_lib.records.events import Progress
from tests.support.dashboard import free_port
from tests.support.open_meteo import OpenMeteoServer
from tests.support.specs import configured


@pytest.fixture
def hookline():
    with OpenMeteoServer() as weather, configured(weather.toml) as opened:
        yield opened


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("Weather in Oslo?", "Oslo, Norway at 2026-01-15T09:00 local time: snow, -3.5 °C"),
        ("北京天气", "北京, 北京市, 中国 at"),
        ('get_weather {"city": "Paris, Texas"}', "Paris, Texas, United States at"),
        ('get_weather {"city": "Paris, Peru"}', "It knows Paris, Île-de-France; Paris, Texas"),
        ("Weather in Atlantis", "knows no place called 'Atlantis'"),
        ("Forecast for Oslo", "2026-01-17: light rain, 1 °C to 4.5 °C, precipitation not reported"),
        ('get_forecast {"city": "Oslo", "days": 17}', "less than or equal to 16"),
    ],
)
def test_answers(hookline, prompt, answer):
    assert answer in hookline.ask("assistant", prompt).answer


def test_progress_is_streamed(hookline):
    events = hookline.runs.follow(hookline.runs.start("assistant", "Weather in Oslo").run_id)

    assert [event.value for event in events if isinstance(event, Progress)] == [
        "Finding Oslo",
        "Fetching the weather for Oslo, Norway",
    ]


def test_offline_gets_a_clear_error_without_the_url():
    with configured(f'geocoding_url = "http://127.0.0.1:{free_port()}/?apikey=hush"') as hookline:
        assert hookline.ask("assistant", "Weather in Oslo").answer == (
            "`get_weather` failed: The weather service at 127.0.0.1 cannot be reached. "
            "Check that this machine is online."
        )

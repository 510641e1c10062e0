"""Weather from Open-Meteo (https://open-meteo.com), which needs no key."""

from typing import Annotated, Any

import httpx
from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, ToolException
from pydantic import Field

from agent_lib.agents.tools.definition import as_tool

TIMEOUT_SECONDS = 10

# WMO weather interpretation codes.
_SKIES = {
    code: sky
    for sky, codes in {
        "clear sky": [0],
        "mainly clear": [1],
        "partly cloudy": [2],
        "overcast": [3],
        "fog": [45, 48],
        "drizzle": [51, 53, 55],
        "freezing drizzle": [56, 57],
        "light rain": [61],
        "rain": [63],
        "heavy rain": [65],
        "freezing rain": [66, 67],
        "snow": [71, 73, 77],
        "heavy snow": [75],
        "rain showers": [80, 81],
        "violent rain showers": [82],
        "snow showers": [85, 86],
        "thunderstorm": [95],
        "thunderstorm with hail": [96, 99],
    }.items()
    for code in codes
}


class WeatherUnavailable(ConnectionError):
    """Open-Meteo could not be reached, or failed. Trying again may help."""


class OpenMeteo:
    def __init__(self, forecast_url: str, geocoding_url: str) -> None:
        self.forecast_url, self.geocoding_url = forecast_url, geocoding_url

    def tool(self, name: str) -> BaseTool:
        return as_tool(getattr(self, name))

    def get_weather(self, city: str, runtime: ToolRuntime[Any, Any]) -> str:
        """Give the weather now in a city, such as "Oslo" or "Paris, Texas"."""
        fields = "temperature_2m,relative_humidity_2m,weather_code,wind_speed_10m"
        place, now = self._weather(city, runtime, "current", fields)
        return (
            f"{place} at {now['time']} local time: {_sky(now['weather_code'])}, "
            f"{_amount(now['temperature_2m'], '°C')}, "
            f"humidity {_amount(now['relative_humidity_2m'], '%')}, "
            f"wind {_amount(now['wind_speed_10m'], 'km/h')} (Open-Meteo)"
        )

    def get_forecast(
        self,
        city: str,
        runtime: ToolRuntime[Any, Any],
        days: Annotated[int, Field(ge=1, le=16)] = 3,
    ) -> str:
        """Give the daily forecast for a city, from today."""
        fields = "weather_code,temperature_2m_min,temperature_2m_max,precipitation_sum"
        place, daily = self._weather(city, runtime, "daily", fields, forecast_days=days)
        rows = zip(daily["time"], *(daily[field] for field in fields.split(",")), strict=True)
        lines = [
            f"- {day}: {_sky(code)}, {_amount(low, '°C')} to {_amount(high, '°C')}, "
            f"precipitation {_amount(wet, 'mm')}"
            for day, code, low, high, wet in rows
        ]
        return "\n".join([f"{place} (Open-Meteo)", *lines])

    def _weather(
        self, city: str, runtime: ToolRuntime[Any, Any], span: str, fields: str, **options: int
    ) -> tuple[str, dict[str, Any]]:
        runtime.stream_writer(f"Finding {city}")
        place = self._find(city)
        parts = (place.get(part) for part in ("name", "admin1", "country"))
        name = ", ".join(dict.fromkeys(filter(None, parts)))
        runtime.stream_writer(f"Fetching the weather for {name}")
        where = {key: place[key] for key in ("latitude", "longitude")}
        query = {**where, span: fields, "timezone": "auto", **options}
        return name, _get(self.forecast_url, query)[span]

    def _find(self, city: str) -> dict[str, Any]:
        name, _, region = (part.strip() for part in city.partition(","))
        # The service matches names in the language that it is asked to answer in.
        language = "zh" if any("\u4e00" <= character <= "\u9fff" for character in name) else "en"
        found = _get(self.geocoding_url, {"name": name, "count": 20, "language": language})
        places: list[dict[str, Any]] = found.get("results", [])
        wanted = region.partition(",")[0].casefold()
        for place in places:
            regions = (
                str(place.get(key)).casefold() for key in ("admin1", "country", "country_code")
            )
            if not wanted or wanted in regions:
                return place
        known = dict.fromkeys(f"{p['name']}, {p.get('admin1', p.get('country'))}" for p in places)
        hint = f" It knows {'; '.join(list(known)[:5])}." if known else " Check the spelling."
        raise ToolException(f"Open-Meteo knows no place called {city!r}.{hint}")


def _get(url: str, query: dict[str, Any]) -> dict[str, Any]:
    address = httpx.URL(url).copy_merge_params(query)
    service = f"The weather service at {address.host}"
    try:
        response = httpx.get(address, timeout=TIMEOUT_SECONDS)
        if response.status_code == httpx.codes.BAD_REQUEST:
            raise ToolException(f"{service} refused the request: {response.json().get('reason')}")
        if not response.is_success:
            raise WeatherUnavailable(f"{service} answered with HTTP {response.status_code}.")
        return dict(response.json())
    except httpx.HTTPError:
        raise WeatherUnavailable(
            f"{service} cannot be reached. Check that this machine is online."
        ) from None
    except ValueError:
        raise WeatherUnavailable(f"{service} did not answer in JSON.") from None


def _sky(code: int | None) -> str:
    return "sky not reported" if code is None else _SKIES.get(code, f"weather code {code}")


def _amount(value: float | None, unit: str) -> str:
    return "not reported" if value is None else f"{value:g} {unit}"

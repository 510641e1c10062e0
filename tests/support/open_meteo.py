"""Open-Meteo's geocoding and forecast endpoints, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_KEYS = ("name", "admin1", "country", "country_code", "latitude", "longitude")
_PLACES = [
    dict(zip(_KEYS, place, strict=True))
    for place in (
        ("Oslo", "Oslo", "Norway", "NO", 59.91273, 10.74609),
        ("Paris", "Île-de-France", "France", "FR", 48.85341, 2.3488),
        ("Paris", "Texas", "United States", "US", 33.66094, -95.55551),
        ("北京", "北京市", "中国", "CN", 39.9075, 116.39723),
    )
]
_CURRENT = {
    "temperature_2m": -3.5,
    "relative_humidity_2m": 81,
    "weather_code": 71,
    "wind_speed_10m": 12.2,
}
_DAILY = {
    "weather_code": 61,
    "temperature_2m_min": 1.0,
    "temperature_2m_max": 4.5,
    "precipitation_sum": None,
}


class OpenMeteoServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.queries = []
        self.outages = 0
        """How many of the next requests get a 503."""
        base = f"http://127.0.0.1:{self.server_port}/v1"
        self.toml = f'weather_url = "{base}/forecast"\ngeocoding_url = "{base}/search"\n'
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, query):
        self.queries.append(query)
        if self.outages:
            self.outages -= 1
            return 503, {}
        if path == "/v1/search":
            understood = query["name"].isascii() or query.get("language") == "zh"
            found = [p for p in _PLACES if understood and p["name"] == query["name"]]
            # With no match, the service leaves the key out.
            return 200, {"generationtime_ms": 0.5} | ({"results": found} if found else {})
        try:
            body = {"latitude": float(query["latitude"]), "longitude": float(query["longitude"])}
            if "current" in query:
                values = {name: _CURRENT[name] for name in query["current"].split(",")}
                body["current"] = {"time": "2026-01-15T09:00", "interval": 900, **values}
            if "daily" in query:
                days = range(15, 15 + int(query.get("forecast_days", 7)))
                values = {name: [_DAILY[name]] * len(days) for name in query["daily"].split(",")}
                body["daily"] = {"time": [f"2026-01-{day}" for day in days], **values}
        except KeyError as error:
            return 400, {"error": True, "reason": f"Invalid or missing {error}"}
        return 200, body


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, body = self.server.answer(url.path, dict(parse_qsl(url.query)))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass

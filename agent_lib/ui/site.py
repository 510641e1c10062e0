"""Where `app.py`, `pages/` and `.streamlit/` are: inside the package, or beside it in a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_SHIPPED = _PACKAGE / "site"

SITE = _SHIPPED if _SHIPPED.is_dir() else _PACKAGE.parent

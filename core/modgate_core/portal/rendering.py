"""Every response of the portal is made here, and carries the same protective headers."""

import hashlib
import secrets
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, urlencode

import jinja2
from fastapi.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse

from modgate_core.errors import NotFound
from modgate_core.portal import charts, formats
from modgate_core.protocol import ORGANISATION

ROOT = "/portal"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATIC = {
    path.name: path.read_bytes() for path in (Path(__file__).parent / "static").iterdir() if path.suffix in _MEDIA_TYPES
}
_STATIC_VERSION = hashlib.sha256(b"".join(sorted(_STATIC.values()))).hexdigest()[:12]


def link(path: str, /, **query: object) -> str:
    """The address of a page. Empty values are left out."""
    given = {name: value for name, value in query.items() if value}
    return ROOT + quote(path) + (f"?{urlencode(given, errors='replace')}" if given else "")


def page(template: str, status: int = 200, /, **values: object) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status, HEADERS)


def redirect(url: str) -> Response:
    return RedirectResponse(url, 303, HEADERS)


def download(name: str, media_type: str, pieces: Iterable[str]) -> Response:
    attachment = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(pieces, media_type=media_type, headers=HEADERS | attachment)


def static_file(name: str) -> Response:
    if name not in _STATIC:
        raise NotFound("There is no such file.")
    kept = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(_STATIC[name], media_type=_MEDIA_TYPES[Path(name).suffix], headers=HEADERS | kept)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("modgate_core.portal"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    # Whatever a template prints shows its hidden characters. `| e` keeps a form's value as it is.
    finalize=lambda value: formats.visible(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(formats.FILTERS)
_TEMPLATES.globals.update(
    link=link,
    ORGANISATION=ORGANISATION,
    first_day=formats.first_day,
    random_id=secrets.token_hex,
    asset=lambda name: link(f"/static/{name}", v=_STATIC_VERSION),
    segments=charts.segments,
    column_chart=charts.column_chart,
    spark_points=charts.spark_points,
)

"""The dashboard's routes. Each page's data is also JSON, at the same path under /api."""

import secrets
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime
from functools import partial
from io import BytesIO
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO

import msgspec
from flask import Flask, Response, abort, get_flashed_messages, request, send_file
from prometheus_client.exposition import choose_encoder
from werkzeug.exceptions import HTTPException
from werkzeug.routing import IntegerConverter

from qcd.config import Config
from qcd.errors import InputError, StoreUnavailable
from qcd.hub.comparison import compare
from qcd.store import files
from qcd.store.database import Database
from qcd.text import parse_time, printable
from qcd.views.status import read_status
from qcd.web import asked, listings
from qcd.web.actions import add_actions
from qcd.web.guards import Guard
from qcd.web.job import job_page
from qcd.web.live import Fresh
from qcd.web.metrics import PressMetrics
from qcd.web.press import press_page
from qcd.web.rendering import Frame, plotly_script, render
from qcd.web.report import run_report, sheet_report
from qcd.web.sheet import SheetPage, patch_page, sheet_page
from qcd.web.site import Site
from qcd.web.trends import trends_page

# A path, its template, and what makes its record.
_PAGES: dict[str, tuple[str, Callable[..., object]]] = {
    "/press": ("press.html", press_page),
    "/trends": ("trends.html", lambda site: trends_page(site, asked.selection(), "all" in request.args)),
    "/sheets": ("sheets.html", lambda site: listings.sheets_page(site, asked.selection("verdict"), asked.page())),
    "/sheets/<id:sheet_id>": ("sheet.html", lambda site, sheet_id: sheet_page(site, sheet_id, asked.number("patch"))),
    "/sheets/<id:sheet_id>/patches/<id:position>": ("patch.html", patch_page),
    "/jobs": (
        "jobs.html",
        lambda site: listings.jobs_page(site, asked.word("search"), asked.word("condition"), asked.page()),
    ),
    "/job": ("job.html", lambda site: job_page(site, request.args.get("job", ""))),
    "/alerts": ("alerts.html", lambda site: listings.alerts_page(site, asked.page())),
    "/files": ("files.html", lambda site: listings.files_page(site, asked.page())),
    "/models": ("models.html", lambda site: listings.models_page(site, asked.word("condition"), asked.page())),
    "/models/compare": (
        "compare.html",
        lambda site: listings.comparison_page(site, asked.word("condition"), *map(asked.number, ("old", "new"))),
    ),
    "/group": (
        "group.html",
        lambda site: compare(site.hub, parse_time(asked.word("since") or "7d", datetime.now(UTC))),
    ),
}
_HEAVY = ("/trends", "/sheets/<id:sheet_id>", "/job", "/models/compare")


class _Id(IntegerConverter):
    """Within SQLite's integers."""

    regex = r"[0-9]{1,15}"


def create_app(config: Config, database: Database, token: str) -> Flask:
    """Every form carries `token`, and no other site can read a page to learn it."""
    app, site, guard = Flask(__name__), Site(config, database), Guard(config.web, token)
    # The cookie holds only the message that follows an action, and whether the password was once given.
    app.config.update(SECRET_KEY=secrets.token_bytes(), SESSION_COOKIE_NAME="qcd", SESSION_COOKIE_SAMESITE="Strict")
    app.url_map.converters["id"] = _Id
    guard.protect(app)
    worker = ThreadPoolExecutor(1, "dashboard-worker")

    frame = Frame(token, asks_name=config.web.password is None, has_hub=config.hub.url is not None)

    def show(template: str, make: Callable[..., object], **path: int) -> str:
        return render(template, page=make(site, **path), frame=frame, messages=get_flashed_messages())

    def give(make: Callable[..., object], **path: int) -> Response:
        page = make(site, **path)
        return _json(page.as_json() if isinstance(page, SheetPage) else page)

    def live(template: str, make: Callable[[], object]) -> Callable[[], str]:
        return Fresh(lambda: render(template, page=make(), frame=frame)).html

    for rule, (template, make) in _PAGES.items():
        for path, view in ((rule, partial(show, template, make)), (f"/api{rule}", partial(give, make))):
            app.add_url_rule(path, path, partial(_on_worker, worker, view) if rule in _HEAVY else view)
    app.add_url_rule("/", "home", partial(show, *_PAGES["/press"]))
    app.add_url_rule("/press/live", "live press", live("press_live.html", partial(press_page, site)))
    app.add_url_rule("/alerts/live", "live alerts", live("alerts_live.html", partial(listings.alerts_page, site, 1)))
    app.add_url_rule("/plotly.min.js", "plotly", partial(send_file, plotly_script()))
    app.add_url_rule("/files/<id:file_id>/raw", "raw", partial(_raw_file, site))
    app.add_url_rule("/report", "report", partial(_on_worker, worker, partial(_report, site)))
    app.add_url_rule("/healthz", "health", partial(_health, site))
    app.add_url_rule("/metrics", "metrics", partial(_metrics, site))
    add_actions(app, site, frame)
    for kind in (InputError, StoreUnavailable, HTTPException):
        app.register_error_handler(kind, partial(_refusal, frame))
    return app


def _on_worker(worker: Executor, view: Callable[..., Response | str], **path: int) -> Response | str:
    """Each thread keeps the memory of its largest task, so one does all the large ones, and in turn."""
    return worker.submit(copy_context().run, partial(view, **path)).result()


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _download(file: IO[bytes], name: str) -> Response:
    """Never as a page: a file's markup would run with the dashboard's rights."""
    return send_file(file, "application/octet-stream", as_attachment=True, download_name=printable(name))


def _raw_file(site: Site, file_id: int) -> Response:
    with site.database.reading() as connection:
        file, data = files.get_file(connection, file_id), files.file_bytes(connection, file_id)
    if file is None or data is None:
        abort(404, "No copy of this file is kept.")
    return _download(BytesIO(data), PurePosixPath(file.name).name)


def _report(site: Site) -> Response:
    sheet_id = asked.number("sheet")
    report = sheet_report(site, sheet_id) if sheet_id else run_report(site, asked.selection("verdict"))
    file = TemporaryFile()  # noqa: SIM115 (the server closes it once it is sent)
    report.write(file)
    file.seek(0)
    return _download(file, f"{report.name}.html")


def _health(site: Site) -> Response:
    """Whether qcd is monitoring, and not whether the press prints well. It needs no password, so it names nothing."""
    status = read_status(site.config, site.database)
    if not status.daemon.running:
        return _json({"status": "stopped"}, 503)
    if "database" in status.problems:
        return _json({"status": "unavailable"}, 503)
    if any(source.state == "down" for source in status.sources.values()):
        return _json({"status": "source down"}, 503)
    return _json({"status": "ok"})


def _metrics(site: Site) -> Response:
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return Response(encode(PressMetrics(press_page(site))), content_type=content_type)


def _refusal(frame: Frame, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.code or 500, str(error.description)
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
    else:
        status, message, headers = 503 if isinstance(error, StoreUnavailable) else 400, str(error), []
    if request.endpoint == "health":
        response = _json({"status": "unavailable"}, status)
    elif request.path.startswith("/api/"):
        response = _json({"error": message}, status)
    else:
        # The note is shown again, so that it need not be typed twice.
        note = request.form.get("note") if isinstance(error, InputError | StoreUnavailable) else None
        response = Response(render("error.html", message=message, note=note, frame=frame, messages=[]), status)
    response.headers.extend(headers)
    return response

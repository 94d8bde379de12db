"""What the dashboard's forms change. Each is one entry in the ledger, as its command is."""

from collections.abc import Callable
from functools import partial

from flask import Flask, flash, redirect, request
from werkzeug import Response

from qcd.alerts.book import AlertBook
from qcd.errors import InputError
from qcd.ingest.ledger import Ledger
from qcd.learning import versions
from qcd.store import sheets
from qcd.store import versions as stored_versions
from qcd.text import local_time, parse_time
from qcd.web import asked
from qcd.web.rendering import link
from qcd.web.site import Site

# What to tell the person, and the page to go back to.
Done = tuple[str, str]

_MESSAGE_CHARACTERS = 200


def add_actions(app: Flask, site: Site) -> None:
    def act(action: Callable[..., Done], **path: int) -> Response:
        with Ledger(site.config, site.database).entry() as book:
            message, page = action(book, **path)
        # It travels in a cookie.
        flash(message if len(message) <= _MESSAGE_CHARACTERS else f"{message[:_MESSAGE_CHARACTERS]}…")
        return redirect(page, 303)

    for rule, action in _ACTIONS.items():
        app.add_url_rule(rule, action.__name__, partial(act, action), methods=["POST"])


def _who() -> str:
    signed_in = request.authorization and request.authorization.username
    return asked.text("who") or (signed_in or "the dashboard")[: asked.MAX_TEXT]


def _acknowledge(book: AlertBook, alert_id: int) -> Done:
    book.acknowledge(alert_id, _who(), asked.text("note"))
    return f"Alert {alert_id} is acknowledged.", "/alerts"


def _silence(book: AlertBook, alert_id: int) -> Done:
    end = parse_time(asked.text("until"), book.now, ahead=True)
    book.silence(alert_id, end, _who(), asked.text("note"))
    return f"Alert {alert_id} is silenced until {local_time(end)}.", "/alerts"


def _mark_ok(book: AlertBook, sheet_id: int) -> Done:
    job = sheets.mark_ok_sheet(book.connection, sheet_id, book.now)
    return f"Sheet {sheet_id} is the OK sheet of {job}.", f"/sheets/{sheet_id}"


def _condition(book: AlertBook) -> str:
    return book.config.condition_named(asked.text("condition") or None)


def _version() -> int:
    if (number := asked.number("version")) is None:
        raise InputError("say which version")
    return number


def _back_to_models(book: AlertBook, message: str) -> Done:
    return message, link("/models", condition=_condition(book))


def _promote(book: AlertBook) -> Done:
    return _back_to_models(book, versions.promote(book, _condition(book), _version(), _who()))


def _approve(book: AlertBook) -> Done:
    who, why = asked.text("who"), asked.text("why")
    return _back_to_models(book, versions.approve(book, _condition(book), _version(), who, why))


def _roll_back(book: AlertBook) -> Done:
    # A second click, or a retrain since the page was drawn, must not undo a version that the person never saw.
    if stored_versions.condition_states(book.connection)[_condition(book)]["active_version"] != _version():
        raise InputError(f"version {_version()} is no longer the active one, so nothing was rolled back")
    return _back_to_models(book, versions.roll_back(book, _condition(book), _who()))


def _note(book: AlertBook) -> Done:
    if not (note := asked.text("note")):
        raise InputError("the note is empty")
    stored_versions.add_event(book.connection, _condition(book), book.now, "noted", who=_who(), message=note)
    return _back_to_models(book, "Noted. The trends will mark it.")


_ACTIONS: dict[str, Callable[..., Done]] = {
    "/alerts/<id:alert_id>/acknowledge": _acknowledge,
    "/alerts/<id:alert_id>/silence": _silence,
    "/sheets/<id:sheet_id>/ok": _mark_ok,
    "/models/promote": _promote,
    "/models/approve": _approve,
    "/models/rollback": _roll_back,
    "/models/note": _note,
}

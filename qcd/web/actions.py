"""What the dashboard's forms change. Each is one transaction, as its command is."""

from collections.abc import Callable
from functools import partial

from flask import Flask, flash, redirect, request
from werkzeug import Response

from qcd.errors import InputError
from qcd.learning import registry
from qcd.station import Transaction
from qcd.store import sheets, versions
from qcd.terms import ModelEvent
from qcd.text import local_time, parse_time
from qcd.web import asked
from qcd.web.rendering import link
from qcd.web.site import Site

# What to tell the person, and the page to go back to.
Done = tuple[str, str]

_MESSAGE_CHARACTERS = 200


def add_actions(app: Flask, site: Site) -> None:
    def act(action: Callable[..., Done], **path: int) -> Response:
        with site.station.transaction() as tx:
            message, page = action(site, tx, **path)
        # It travels in a cookie.
        flash(message if len(message) <= _MESSAGE_CHARACTERS else f"{message[:_MESSAGE_CHARACTERS]}…")
        return redirect(page, 303)

    for rule, action in _ACTIONS.items():
        app.add_url_rule(rule, action.__name__, partial(act, action), methods=["POST"])


def _who() -> str:
    signed_in = request.authorization and request.authorization.username
    return asked.text("who") or (signed_in or "the dashboard")[: asked.MAX_TEXT]


def _acknowledge(site: Site, tx: Transaction, alert_id: int) -> Done:
    tx.alerts.acknowledge(alert_id, _who(), asked.text("note"))
    return f"Alert {alert_id} is acknowledged.", "/alerts"


def _silence(site: Site, tx: Transaction, alert_id: int) -> Done:
    end = parse_time(asked.text("until"), tx.now, ahead=True)
    tx.alerts.silence(alert_id, end, _who(), asked.text("note"))
    return f"Alert {alert_id} is silenced until {local_time(end)}.", "/alerts"


def _mark_ok(site: Site, tx: Transaction, sheet_id: int) -> Done:
    job = sheets.mark_ok_sheet(tx.connection, sheet_id, tx.now)
    return f"Sheet {sheet_id} is the OK sheet of {job}.", f"/sheets/{sheet_id}"


def _condition(site: Site) -> str:
    return site.config.condition_named(asked.text("condition") or None)


def _version() -> int:
    if (number := asked.number("version")) is None:
        raise InputError("say which version")
    return number


def _back_to_models(site: Site, message: str) -> Done:
    return message, link("/models", condition=_condition(site))


def _promote(site: Site, tx: Transaction) -> Done:
    return _back_to_models(site, registry.promote(tx, _condition(site), _version(), _who()))


def _approve(site: Site, tx: Transaction) -> Done:
    who, why = asked.text("who"), asked.text("why")
    return _back_to_models(site, registry.approve(tx, _condition(site), _version(), who, why))


def _roll_back(site: Site, tx: Transaction) -> Done:
    # A second click, or a retrain since the page was drawn, must not undo a version that the person never saw.
    if versions.condition_state(tx.connection, _condition(site)).active_version != _version():
        raise InputError(f"version {_version()} is no longer the active one, so nothing was rolled back")
    return _back_to_models(site, registry.roll_back(tx, _condition(site), _who()))


def _note(site: Site, tx: Transaction) -> Done:
    if not (note := asked.text("note")):
        raise InputError("the note is empty")
    versions.add_event(tx.connection, _condition(site), tx.now, ModelEvent.NOTED, who=_who(), message=note)
    return _back_to_models(site, "Noted. The trends will mark it.")


_ACTIONS: dict[str, Callable[..., Done]] = {
    "/alerts/<id:alert_id>/acknowledge": _acknowledge,
    "/alerts/<id:alert_id>/silence": _silence,
    "/sheets/<id:sheet_id>/ok": _mark_ok,
    "/models/promote": _promote,
    "/models/approve": _approve,
    "/models/rollback": _roll_back,
    "/models/note": _note,
}

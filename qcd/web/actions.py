"""What the dashboard's forms change. Each does what its command does, under the name of whoever is signed in."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from flask import Flask, flash, redirect, request
from werkzeug import Response

from qcd.errors import InputError
from qcd.ingest.corrections import Corrections
from qcd.ingest.pipeline import Pipeline
from qcd.learning import registry, start
from qcd.store import jobs, sheets, versions
from qcd.terms import ModelEvent, Verdict
from qcd.text import local_time, parse_time
from qcd.web import asked
from qcd.web.rendering import Frame, link, render
from qcd.web.site import Site

_MESSAGE_CHARACTERS = 400


class Done(NamedTuple):
    message: str
    next_page: str


class Question(NamedTuple):
    """Asked before anything changes. The form comes again, with `confirmed` set to the answer."""

    heading: str
    reasons: list[str]
    button: str
    # It names what was asked about, so that it confirms nothing that has changed since.
    answer: str
    back: str


def add_actions(app: Flask, site: Site, frame: Frame) -> None:
    def act(action: Callable[..., Done | Question], **path: int) -> Response | str:
        outcome = action(site, **path)
        if isinstance(outcome, Question):
            return render("confirm.html", question=outcome, request=request, frame=frame, messages=[])
        # It travels in a cookie.
        flash(outcome.message[:_MESSAGE_CHARACTERS] + "…" * (len(outcome.message) > _MESSAGE_CHARACTERS))
        return redirect(outcome.next_page, 303)

    for rule, action in _ACTIONS.items():
        app.add_url_rule(rule, action.__name__, partial(act, action), methods=["POST"])


def _who(site: Site) -> str:
    """The name of whoever is signed in. With no password nobody is, so the form asks for a name."""
    if site.config.web.password is not None and request.authorization:
        return (request.authorization.username or "").strip()[: asked.MAX_TEXT]
    if not (name := asked.text("who")):
        raise InputError("give your name, which is recorded with the action")
    return name


def _corrections(site: Site) -> Corrections:
    return Corrections(Pipeline(site.station), _who(site))


def _is_confirmed(question: Question) -> bool:
    return not question.reasons or request.form.get("confirmed") == question.answer


def _acknowledge(site: Site, alert_id: int) -> Done:
    """Silences the alert instead, where a time is chosen. The form has one button, so that Enter does what it shows."""
    who, note, seen = _who(site), asked.text("note"), asked.number("seen")
    with site.station.transaction() as tx:
        if until := asked.text("until"):
            end = parse_time(until, tx.now, ahead=True)
            tx.alerts.silence(alert_id, end, who, note, seen)
            message = f"Alert {alert_id} is silenced until {local_time(end)}."
        else:
            tx.alerts.acknowledge(alert_id, who, note, seen)
            message = f"Alert {alert_id} is acknowledged."
        if all(alert.resolved_at for alert in tx.alerts.all() if alert.id == alert_id):
            message = f"Alert {alert_id} had resolved meanwhile." + " Your note is kept with it." * bool(note)
    return Done(message, "/alerts")


def _lift_silence(site: Site, alert_id: int) -> Done:
    with site.station.transaction() as tx:
        tx.alerts.lift_silence(alert_id, _who(site))
    return Done(f"Alert {alert_id} is no longer silenced.", "/alerts")


def _mark_ok(site: Site, sheet_id: int) -> Done | Question:
    with site.station.reading() as connection:
        record = sheets.get_sheet(connection, sheet_id)
        signed = next(iter(sheets.ok_sheets(connection, record, record.side)), None)
    reasons = []
    if record.verdict == Verdict.FAIL:
        reasons.append("This sheet failed. Later pulls that match it will pass.")
    if signed and signed.ok_marked_at and signed.id != sheet_id and record.is_judged:
        by = f" by {signed.ok_marked_by}" if signed.ok_marked_by else ""
        reasons.append(
            f"It would replace sheet {signed.id}, which was signed{by} at {local_time(signed.ok_marked_at)}."
        )
    heading, page = f"Make sheet {sheet_id} the OK sheet of job {record.job}?", f"/sheets/{sheet_id}"
    question = Question(heading, reasons, "Yes, mark it", f"{record.verdict} {signed.id if signed else 0}", page)
    if record.job and not _is_confirmed(question):
        return question
    return Done(_corrections(site).mark_ok(sheet_id, asked.text("note")), page)


def _clear_ok(site: Site, sheet_id: int) -> Done:
    return Done(_corrections(site).clear_ok(sheet_id, asked.text("note")), f"/sheets/{sheet_id}")


def _void(site: Site, sheet_id: int) -> Done:
    return Done(_corrections(site).void(sheet_id, asked.text("note")), f"/sheets/{sheet_id}")


def _move(site: Site, sheet_id: int) -> Done:
    return Done(_corrections(site).move(sheet_id, asked.text("job"), asked.text("note")), f"/sheets/{sheet_id}")


def _dismiss_sheet(site: Site, sheet_id: int) -> Done:
    return Done(_corrections(site).dismiss_sheet(sheet_id, asked.text("note")), "/files")


def _dismiss_file(site: Site, file_id: int) -> Done:
    return Done(_corrections(site).dismiss_file(file_id, asked.text("note")), "/files")


def _declare_inks(site: Site) -> Done:
    job, inks = asked.text("job"), tuple(ink.strip() for ink in asked.text("inks").split(",") if ink.strip())
    return Done(_corrections(site).declare_inks(_condition(site), job, inks), link("/jobs", search=job))


def _delete_job(site: Site) -> Done | Question:
    job = asked.text("job")
    with site.station.reading() as connection:
        count = len(jobs.sheet_ids_of(connection, job))
    loss = f"Its sheets ({count}) and their files are removed for good, and are not read in again."
    question = Question(f"Delete job {job}?", [loss], "Yes, delete it", str(count), link("/job", job=job))
    if count and not _is_confirmed(question):
        return question
    return Done(_corrections(site).delete_job(job, note=asked.text("note")), "/jobs")


def _accept_baseline(site: Site) -> Done:
    """The sheets that the page showed, and not any that came since."""
    condition, chosen = _condition(site), asked.numbers("sheet")
    with site.station.reading() as connection:
        # A second click, or a second screen, must not replace the baseline that the first one made.
        if versions.condition_state(connection, condition).baseline_version:
            raise InputError(f"{condition} has a baseline by now, so nothing was changed")
    if not chosen:
        raise InputError("tick the sheets that printed well")
    made = start.accept(Pipeline(site.station), condition, chosen, _who(site))
    return Done(f"Version {made.version} is the baseline of {condition}. Sheets are judged from now on.", "/")


def _extend_baseline(site: Site, sheet_id: int) -> Done | Question:
    effect = "Its new colours become part of what later sheets are judged against. Do this only with a good sheet."
    page = f"/sheets/{sheet_id}"
    question = Question(f"Extend the baseline with sheet {sheet_id}?", [effect], "Yes, extend it", "yes", page)
    if not _is_confirmed(question):
        return question
    made = start.extend(Pipeline(site.station), sheet_id, _who(site))
    return Done(f"Version {made.version} is the baseline of {made.condition}, and knows this sheet's colours.", page)


def _condition(site: Site) -> str:
    return site.config.condition_named(asked.text("condition") or None)


def _version() -> int:
    if (number := asked.number("version")) is None:
        raise InputError("say which version")
    return number


def _back_to_models(site: Site, message: str) -> Done:
    return Done(message, link("/models", condition=_condition(site)))


def _promote(site: Site) -> Done:
    with site.station.transaction() as tx:
        return _back_to_models(site, registry.promote(tx, _condition(site), _version(), _who(site)))


def _approve(site: Site) -> Done:
    with site.station.transaction() as tx:
        message = registry.approve(tx, _condition(site), _version(), _who(site), asked.text("why"))
    return _back_to_models(site, message)


def _roll_back(site: Site) -> Done:
    with site.station.transaction() as tx:
        # A second click, or a retrain since the page was drawn, must not undo a version that the person never saw.
        if versions.condition_state(tx.connection, _condition(site)).active_version != _version():
            raise InputError(f"version {_version()} is no longer the active one, so nothing was rolled back")
        return _back_to_models(site, registry.roll_back(tx, _condition(site), _who(site)))


def _note(site: Site) -> Done:
    if not (note := asked.text("note")):
        raise InputError("the note is empty")
    with site.station.transaction() as tx:
        versions.add_event(tx.connection, _condition(site), tx.now, ModelEvent.NOTED, who=_who(site), message=note)
    return _back_to_models(site, "The note is stored, and the trends will mark it.")


_ACTIONS: dict[str, Callable[..., Done | Question]] = {
    "/alerts/<id:alert_id>/acknowledge": _acknowledge,
    "/alerts/<id:alert_id>/lift": _lift_silence,
    "/sheets/<id:sheet_id>/ok": _mark_ok,
    "/sheets/<id:sheet_id>/clear-ok": _clear_ok,
    "/sheets/<id:sheet_id>/void": _void,
    "/sheets/<id:sheet_id>/move": _move,
    "/sheets/<id:sheet_id>/dismiss": _dismiss_sheet,
    "/sheets/<id:sheet_id>/extend": _extend_baseline,
    "/files/<id:file_id>/dismiss": _dismiss_file,
    "/jobs/inks": _declare_inks,
    "/jobs/delete": _delete_job,
    "/models/accept": _accept_baseline,
    "/models/promote": _promote,
    "/models/approve": _approve,
    "/models/rollback": _roll_back,
    "/models/note": _note,
}

"""What people do to model versions: promote, roll back and approve. Only approval moves the baseline."""

from sqlalchemy import Connection

from qcd.errors import InputError
from qcd.station import Transaction
from qcd.store import sheets, versions
from qcd.store.records import ModelVersion
from qcd.terms import AlertKind, ModelEvent

_CHANGES_OF_ACTIVE = (ModelEvent.TRAINED, ModelEvent.PROMOTED, ModelEvent.ROLLED_BACK)


def make_active(tx: Transaction, condition: str, number: int) -> None:
    connection = tx.connection
    version = versions.get_version(connection, condition, number)
    versions.model_of(connection, version)  # refuses one that was pruned
    versions.save_condition(connection, condition, active_version=number)
    for alert in tx.alerts.of(condition, AlertKind.RETRAIN):
        if alert.subject != "chart" or version.base_version is None:
            tx.alerts.resolve(alert, f"Version {number} is active")


def promote(tx: Transaction, condition: str, number: int, who: str, event: ModelEvent = ModelEvent.PROMOTED) -> str:
    active = versions.condition_state(tx.connection, condition).active_version
    if number == active:
        raise InputError(f"version {number} of {condition} is already active")
    if difference := unlike_baseline(tx.connection, versions.get_version(tx.connection, condition, number)):
        raise InputError(f"version {number} cannot be active: the baseline of {condition} {difference}")
    make_active(tx, condition, number)
    # The cool-down starts again, so that automatic retraining does not undo a person's choice at once.
    versions.save_condition(tx.connection, condition, retrained_at=tx.now)
    message = f"Version {number} is active in place of version {active}"
    details = {"version": number, "replaced_version": active, "who": who, "message": message}
    versions.add_event(tx.connection, condition, tx.now, event, **details)
    return message


def unlike_baseline(connection: Connection, version: ModelVersion) -> str | None:
    """Why the version cannot be active beside its condition's baseline, as the rest of a sentence about that."""
    if (number := versions.condition_state(connection, version.condition).baseline_version) is None:
        return None
    baseline = versions.get_version(connection, version.condition, number)
    if baseline.mode != version.mode:
        return f"is in another mode than {version.mode}"
    return None if baseline.inks == version.inks else f"has other inks than {', '.join(version.inks)}"


def rollback_target(connection: Connection, condition: str) -> int | None:
    """The version that the active one replaced. None where there is none, or it can no longer be used."""
    replaced: list[int] = []
    for event in versions.events_of(connection, condition, *_CHANGES_OF_ACTIVE):
        if event.event == ModelEvent.ROLLED_BACK:
            replaced.pop()
        elif event.replaced_version is not None:
            replaced.append(event.replaced_version)
    version = versions.get_version(connection, condition, replaced[-1]) if replaced else None
    if version is None or versions.is_pruned(connection, version) or unlike_baseline(connection, version):
        return None
    return version.version


def roll_back(tx: Transaction, condition: str, who: str) -> str:
    """Each further call goes back one more version."""
    if (number := rollback_target(tx.connection, condition)) is None:
        raise InputError(f"{condition} has no earlier version to go back to, in its baseline's mode and inks")
    return promote(tx, condition, number, who, ModelEvent.ROLLED_BACK)


def approve(tx: Transaction, condition: str, number: int, who: str, why: str, afresh: bool = True) -> str:
    """Makes a version the baseline. With `afresh`, the trends start again and the alerts against the old one close."""
    connection = tx.connection
    state = versions.condition_state(connection, condition)
    versions.model_of(connection, versions.get_version(connection, condition, number))
    if not (who.strip() and why.strip()):
        raise InputError("an approval needs the name of who gives it, and a reason")
    if number == state.baseline_version:
        raise InputError(f"version {number} of {condition} is already the baseline")
    versions.save_condition(connection, condition, baseline_version=number)
    active = versions.get_version(connection, condition, state.active_version or number)
    if number > active.version or unlike_baseline(connection, active):
        promote(tx, condition, number, who)
    message = f"Version {number} was approved as the baseline by {who}: {why}"
    details = {"version": number, "replaced_version": state.baseline_version, "who": who, "message": message}
    versions.add_event(connection, condition, tx.now, ModelEvent.APPROVED, **details)
    versions.drop_checkpoints(connection, condition)
    if afresh:
        versions.save_condition(connection, condition, trends=None, noise_learned=False)
        tx.alerts.resolve_all(condition, AlertKind.TOLERANCE, message)
        tx.alerts.resolve_all(condition, AlertKind.TREND, message)
        tx.alerts.resolve_all(condition, AlertKind.RETRAIN, message, "chart")
    elif state.trends and (newest := sheets.newest_sheet(connection)):
        versions.add_checkpoint(connection, condition, newest.id, state.trends)
    return message

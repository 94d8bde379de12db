"""What people do to model versions: promote, roll back and approve. Only approval moves the baseline."""

from qcd.errors import InputError
from qcd.station import Transaction
from qcd.store import versions
from qcd.terms import AlertKind, ModelEvent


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
    make_active(tx, condition, number)
    # The cool-down starts again, so that automatic retraining does not undo a person's choice at once.
    versions.save_condition(tx.connection, condition, retrained_at=tx.now)
    message = f"Version {number} is active in place of version {active}"
    details = {"version": number, "replaced_version": active, "who": who, "message": message}
    versions.add_event(tx.connection, condition, tx.now, event, **details)
    return message


def roll_back(tx: Transaction, condition: str, who: str) -> str:
    """To the version that the active one replaced. Again, and it goes further back."""
    active = versions.condition_state(tx.connection, condition).active_version
    replaced: list[int] = []
    for event in versions.events_of(
        tx.connection, condition, ModelEvent.TRAINED, ModelEvent.PROMOTED, ModelEvent.ROLLED_BACK
    ):
        if event.event == ModelEvent.ROLLED_BACK:
            replaced.pop()
        elif event.replaced_version is not None:
            replaced.append(event.replaced_version)
    if not replaced:
        raise InputError(f"{condition} has no earlier version to go back to" + (f" from {active}" if active else ""))
    return promote(tx, condition, replaced[-1], who, ModelEvent.ROLLED_BACK)


def approve(tx: Transaction, condition: str, number: int, who: str, why: str) -> str:
    connection = tx.connection
    state = versions.condition_state(connection, condition)
    versions.model_of(connection, versions.get_version(connection, condition, number))
    if not (who.strip() and why.strip()):
        raise InputError("an approval needs who gives it, and why")
    if number == state.baseline_version:
        raise InputError(f"version {number} of {condition} is already the baseline")
    if number > (state.active_version or 0):
        promote(tx, condition, number, who)
    versions.save_condition(connection, condition, baseline_version=number, trends=None, noise_learned=False)
    message = f"Version {number} was approved as the baseline by {who}: {why}"
    details = {"version": number, "replaced_version": state.baseline_version, "who": who, "message": message}
    versions.add_event(connection, condition, tx.now, ModelEvent.APPROVED, **details)
    tx.alerts.resolve_all(condition, AlertKind.TOLERANCE, message)
    tx.alerts.resolve_all(condition, AlertKind.TREND, message)
    tx.alerts.resolve_all(condition, AlertKind.RETRAIN, message, "chart")
    return message

"""What people do to model versions: promote, roll back and approve. Only approval moves the baseline."""

from qcd.alerts.book import AlertBook
from qcd.errors import InputError
from qcd.store import versions


def make_active(book: AlertBook, condition: str, number: int) -> None:
    connection = book.connection
    version = versions.get_version(connection, condition, number)
    versions.model_of(connection, version)  # refuses one that was pruned
    versions.save_condition(connection, condition, active_version=number)
    for alert in book.current("retrain", condition=condition):
        if alert["subject"] != "chart" or version["base_version"] is None:
            book.resolve(alert, f"Version {number} is active")


def promote(book: AlertBook, condition: str, number: int, who: str, event: str = "promoted") -> str:
    active = versions.condition_states(book.connection)[condition]["active_version"]
    if number == active:
        raise InputError(f"version {number} of {condition} is already active")
    make_active(book, condition, number)
    # The cool-down starts again, so that automatic retraining does not undo a person's choice at once.
    versions.save_condition(book.connection, condition, retrained_at=book.now)
    message = f"Version {number} is active in place of version {active}"
    details = {"version": number, "replaced_version": active, "who": who, "message": message}
    versions.add_event(book.connection, condition, book.now, event, **details)
    return message


def roll_back(book: AlertBook, condition: str, who: str) -> str:
    """To the version that the active one replaced. Again, and it goes further back."""
    active = versions.condition_states(book.connection)[condition]["active_version"]
    replaced: list[int] = []
    for event in versions.events_of(book.connection, condition, "trained", "promoted", "rolled back"):
        if event["event"] == "rolled back":
            replaced.pop()
        elif event["replaced_version"] is not None:
            replaced.append(event["replaced_version"])
    if not replaced:
        raise InputError(f"{condition} has no earlier version to go back to" + (f" from {active}" if active else ""))
    return promote(book, condition, replaced[-1], who, "rolled back")


def approve(book: AlertBook, condition: str, number: int, who: str, why: str) -> str:
    connection = book.connection
    state = versions.condition_states(connection)[condition]
    versions.model_of(connection, versions.get_version(connection, condition, number))
    if not (who.strip() and why.strip()):
        raise InputError("an approval needs who gives it, and why")
    if number == state["baseline_version"]:
        raise InputError(f"version {number} of {condition} is already the baseline")
    if number > state["active_version"]:
        promote(book, condition, number, who)
    versions.save_condition(connection, condition, baseline_version=number, trends=None, noise_learned=False)
    message = f"Version {number} was approved as the baseline by {who}: {why}"
    details = {
        "version": number,
        "replaced_version": state["baseline_version"],
        "who": who,
        "message": message,
    }
    versions.add_event(connection, condition, book.now, "approved", **details)
    for alert in book.current(condition=condition):
        if alert["kind"] in ("tolerance", "trend") or (alert["kind"], alert["subject"]) == (
            "retrain",
            "chart",
        ):
            book.resolve(alert, message)
    return message

"""The fixed vocabularies that are stored and shown. A value is never renamed. No numpy: quick commands import this."""

from enum import StrEnum


class Verdict(StrEnum):
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    HELD = "held"


class Hold(StrEnum):
    """What a held sheet lacks."""

    ROUTE = "route"
    MODE = "mode"
    LAYOUT = "layout"
    PATCHES = "patches"
    MODEL = "model"
    # A sound measurement: this one looks misread.
    SCREENING = "screening"


class Role(StrEnum):
    PRODUCTION = "production"
    MAKE_READY = "make-ready"
    # Printed before the baseline's chart.
    HISTORY = "history"
    # A kept strip, which checks the instrument.
    REFERENCE = "reference"
    # Kept on record, and out of every score, trend and training.
    VOID = "void"


class AlertKind(StrEnum):
    TOLERANCE = "tolerance"
    TREND = "trend"
    HELD = "held"
    REJECTED = "rejected"
    INSTRUMENT = "instrument"
    RETRAIN = "retrain"
    MODEL = "model"
    SOURCE = "source"
    OVERDUE = "overdue"
    WORKER = "worker"
    DISK = "disk"
    BACKUP = "backup"
    HUB = "hub"
    JOB = "job"


class AlertEvent(StrEnum):
    OPENED = "opened"
    ESCALATED = "escalated"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    REOPENED = "reopened"
    # It goes on into another job, or its silence has ended early. No message is sent.
    UPDATED = "updated"


class ModelEvent(StrEnum):
    TRAINED = "trained"
    PROMOTED = "promoted"
    PROPOSED = "proposed"
    REFUSED = "refused"
    FAILED = "failed"
    ROLLED_BACK = "rolled back"
    APPROVED = "approved"
    REBUILT = "rebuilt"
    NOTED = "noted"


class JobStage(StrEnum):
    # It has no pull yet.
    DECLARED = "declared"
    MAKE_READY = "make-ready"
    RUNNING = "running"
    # It ended, or went quiet, without ever coming in.
    ABANDONED = "abandoned"


class Unjudged(StrEnum):
    """What became of a file that brought no verdict."""

    REJECTED = "rejected"
    DUPLICATE = "duplicate"
    # For the file in its condition's mode.
    WAITING = "waiting"
    # As another mode of a sheet.
    KEPT = "kept"
    # A person has deleted its job.
    DELETED = "deleted"


class Correction(StrEnum):
    """What a person did to the record."""

    OK_MARKED = "ok marked"
    OK_CLEARED = "ok cleared"
    VOIDED = "voided"
    MOVED = "moved"
    DISMISSED = "dismissed"
    INKS_DECLARED = "inks declared"
    DELETED = "deleted"

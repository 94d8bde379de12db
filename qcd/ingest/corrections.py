"""What people do to the record. Each leaves who, when and why, and gives one sentence to show."""

from sqlalchemy import Connection

from qcd.errors import InputError
from qcd.ingest.pipeline import Pipeline
from qcd.ingest.rejudging import follow
from qcd.ingest.routing import job_name
from qcd.inks import Inks, ink_word, inks_named, split_pairs
from qcd.station import Transaction
from qcd.store import files, jobs, judgements, sheets, versions
from qcd.store.follow_ups import FollowUp, note_follow_up
from qcd.store.records import StoredSheet
from qcd.terms import AlertKind, Correction, Role

MAX_JOB_NAME = 200
# An OK mark names the changes from these up, in density and in points. Less is a good run's own wander.
_NOTABLE_DENSITY, _NOTABLE_TVI = 0.03, 1.5


class Corrections:
    def __init__(self, pipeline: Pipeline, who: str) -> None:
        self._pipeline, self._station, self._who = pipeline, pipeline.station, who

    def mark_ok(self, sheet_id: int, note: str = "") -> str:
        """In place of any earlier mark. The job's later pulls are judged against it."""
        with self._station.transaction() as tx:
            record = _pull_of_a_job(tx.connection, sheet_id)
            earlier = [
                sheet.id for sheet in sheets.ok_sheets(tx.connection, record, record.side) if sheet.id != sheet_id
            ]
            for replaced_id in earlier:
                sheets.save_sheet(tx.connection, replaced_id, ok_marked_at=None, ok_marked_by=None)
            sheets.save_sheet(tx.connection, sheet_id, ok_marked_at=tx.now, ok_marked_by=self._who)
            replaced = f", in place of sheet {' and '.join(map(str, earlier))}" if earlier else ""
            message = f"Sheet {sheet_id} is the OK sheet of {record.job}{replaced}. {_deviation(tx.connection, record)}"
            self._log(tx, Correction.OK_MARKED, message, note, record)
            follow_up = _follow_up(tx, record, "An OK sheet was marked", earliest=min([sheet_id, *earlier]))
        return message + self._follow(follow_up)

    def clear_ok(self, sheet_id: int, note: str = "") -> str:
        with self._station.transaction() as tx:
            record = sheets.get_sheet(tx.connection, sheet_id)
            if record.ok_marked_at is None:
                raise InputError(f"sheet {sheet_id} is not an OK sheet")
            sheets.save_sheet(tx.connection, sheet_id, ok_marked_at=None, ok_marked_by=None)
            message = f"Sheet {sheet_id} is no longer the OK sheet of {record.job}."
            self._log(tx, Correction.OK_CLEARED, message, note, record)
            follow_up = _follow_up(tx, record, "An OK mark was cleared")
        return message + self._follow(follow_up)

    def void(self, sheet_id: int, note: str) -> str:
        if not note.strip():
            raise InputError("say in a note why the sheet is void")
        return self._set_aside(sheet_id, Correction.VOIDED, note)

    def dismiss_sheet(self, sheet_id: int, note: str = "") -> str:
        with self._station.reading() as connection:
            if sheets.get_sheet(connection, sheet_id).is_judged:
                raise InputError(f"sheet {sheet_id} is not held: void it, if it should not count")
        return self._set_aside(sheet_id, Correction.DISMISSED, note)

    def dismiss_file(self, file_id: int, note: str = "") -> str:
        with self._station.transaction() as tx:
            file = files.get_file(tx.connection, file_id)
            if file is None or file.sheet_id is not None:
                raise InputError(f"there is no rejected file {file_id}")
            jobs.dismiss_file(tx.connection, file_id, tx.now)
            message = f"The rejected file {file.name} is dismissed."
            self._log(tx, Correction.DISMISSED, message, note, file_id=file_id)
        return message

    def move(self, sheet_id: int, job: str, note: str = "") -> str:
        job = _job_name(job)
        with self._station.transaction() as tx:
            record = sheets.get_sheet(tx.connection, sheet_id)
            if record.role == Role.REFERENCE:
                raise InputError(f"sheet {sheet_id} is a reference strip, which is in no job")
            if record.job == job:
                raise InputError(f"sheet {sheet_id} is in the job {job} already")
            sheets.save_sheet(tx.connection, sheet_id, job=job, ok_marked_at=None, ok_marked_by=None)
            jobs.move_events(tx.connection, sheet_id, job)
            # Two entries, so that neither job's record names the other.
            if record.job:
                self._log(tx, Correction.MOVED, f"Sheet {sheet_id} was moved to another job.", note, record)
            message = f"Sheet {sheet_id} is now in the job {job}."
            self._log(tx, Correction.MOVED, message, note, record.with_changes(job=job))
            follow_up = _follow_up(tx, record, "A sheet was moved to another job", new_job=job)
        return message + self._follow(follow_up)

    def declare_inks(self, condition: str, job: str, inks: Inks, note: str = "") -> str:
        """The only inks that the job prints, or none for all. It may come before the job's first pull."""
        job = _job_name(job)
        with self._station.transaction() as tx:
            inks = _job_inks(tx.connection, condition, inks)
            stored = jobs.find_job(tx.connection, condition, job) or jobs.add_job(tx.connection, condition, job)
            jobs.save_job(tx.connection, stored, inks=inks)
            message = f"Job {job} prints {'only ' + ', '.join(map(ink_word, inks)) if inks else 'every ink'}."
            self._log(tx, Correction.INKS_DECLARED, message, note, condition=condition, job=job)
            first = min(jobs.sheet_ids_of(tx.connection, job, condition), default=None)
            record = sheets.get_sheet(tx.connection, first) if first else None
            follow_up = _follow_up(tx, record, "A job's inks were declared") if record else None
        return message + self._follow(follow_up)

    def delete_job(self, job: str, condition: str | None = None, note: str = "") -> str:
        with self._station.transaction() as tx:
            if not (conditions := jobs.conditions_of(tx.connection, job, condition)):
                raise InputError(f"there is no job {job!r}: `qcd jobs list` has their names")
            doomed = [sheets.get_sheet(tx.connection, i) for i in jobs.sheet_ids_of(tx.connection, job, condition)]
            through = max((sheet.measured_at for sheet in doomed), default=None)
            message = f"Job {job} is deleted, with its {len(doomed)} sheet{'s' * (len(doomed) > 1)} and their files."
            if not doomed:
                message = f"Job {job} is deleted. It had no sheets left at this station."
            about = {"condition": condition, "job": job, "deleted_through": through}
            logged = self._log(tx, Correction.DELETED, message, note, None, **about)
            rejected = [] if condition else self._rejected(tx.connection, job)
            jobs.delete_job(tx.connection, job, condition, rejected, logged)
            for name in conditions:
                tx.alerts.resolve_all(name, AlertKind.JOB, "The job was deleted", job)
        # Its trends and its press's alerts stay as they are: those sheets were printed all the same.
        return message

    def _set_aside(self, sheet_id: int, action: Correction, note: str) -> str:
        with self._station.transaction() as tx:
            record = sheets.get_sheet(tx.connection, sheet_id)
            if record.role == Role.VOID:
                raise InputError(f"sheet {sheet_id} is void already")
            excluded = f"{note or action} ({self._who})"
            unmarked = {"ok_marked_at": None, "ok_marked_by": None}
            sheets.save_sheet(tx.connection, sheet_id, role=Role.VOID, excluded=excluded, **unmarked)
            message = f"Sheet {sheet_id} is void. It stays on record, and counts in no score, trend or training."
            self._log(tx, action, message, note, record)
            follow_up = _follow_up(tx, record, "A sheet was voided") if record.is_judged else None
        return message + self._follow(follow_up)

    def _follow(self, follow_up: FollowUp | None) -> str:
        """Judges again each sheet whose reference or inks have changed, and says how many."""
        count = follow(self._pipeline.standards, follow_up) if follow_up else 0
        if count is None:
            return " Its job's sheets cannot be judged again at present, and keep their verdicts: see `qcd doctor`."
        return f" {count} {'sheets were' if count > 1 else 'sheet was'} judged again." if count else ""

    def _rejected(self, connection: Connection, job: str) -> list[int]:
        """The unreadable files whose names say that they are the job's."""
        sources = self._station.config.sources
        found = jobs.rejected_files(connection)
        return [f.id for f in found if f.source in sources and job_name(sources[f.source], f.name, "") == job]

    def _log(
        self,
        tx: Transaction,
        action: Correction,
        message: str,
        note: str,
        record: StoredSheet | None = None,
        **about: object,
    ) -> int:
        if record is not None:
            about = {"condition": record.condition, "job": record.job, "sheet_id": record.id}
        return jobs.add_correction(
            tx.connection, time=tx.now, who=self._who, action=action, message=message, note=note or None, **about
        )


def _follow_up(
    tx: Transaction, record: StoredSheet, why: str, earliest: int | None = None, new_job: str | None = None
) -> FollowUp | None:
    if record.condition is None:
        return None
    return note_follow_up(tx.connection, tx.now, record.condition, [record.job, new_job], earliest or record.id, why)


def _pull_of_a_job(connection: Connection, sheet_id: int) -> StoredSheet:
    record = sheets.get_sheet(connection, sheet_id)
    if record.role in (Role.REFERENCE, Role.VOID) or not record.is_judged:
        what = {Role.REFERENCE: "a reference strip", Role.VOID: "void"}.get(record.role, "held")
        raise InputError(f"sheet {sheet_id} is {what}, so it cannot be an OK sheet")
    if record.job is None:
        raise InputError(f"sheet {sheet_id} belongs to no job: set its source's job_pattern, or use `qcd sheets move`")
    return record


def _deviation(connection: Connection, record: StoredSheet) -> str:
    """What whoever marks it accepts."""
    findings = judgements.stored_judgement(connection, record).findings
    if record.mean_de00 is None:
        return "Its colours were not compared with a baseline."
    moves = [
        f"{ink_word(ink)} {cause} {value:+.{decimals}f}"
        for ink, change in findings.inks.items()
        for cause, value, least, decimals in (
            ("density", change.density_change, _NOTABLE_DENSITY, 2),
            ("dot gain", change.tvi_change, _NOTABLE_TVI, 1),
        )
        if value is not None and abs(value) >= least
    ]
    distance = f"It lies a mean ΔE00 of {record.mean_de00:.2f} from the {findings.against}"
    return f"{distance}: {', '.join(moves)}." if moves else f"{distance}."


def _job_inks(connection: Connection, condition: str, names: Inks) -> Inks:
    number = versions.condition_state(connection, condition).baseline_version
    own = versions.get_version(connection, condition, number).inks if number else ()
    inks = inks_named(names)
    if inks and own and not set(split_pairs(inks, own)) & set(own):
        raise InputError(f"{condition} prints {', '.join(own)}: a job must have at least one of them")
    return inks


def _job_name(text: str) -> str:
    if not 0 < len(text.strip()) <= MAX_JOB_NAME:
        raise InputError(f"a job's name has from 1 to {MAX_JOB_NAME} characters")
    return text.strip()

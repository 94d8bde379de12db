"""Stations with their sheets, jobs and alerts, and the views that users query."""

from alembic import op

revision = "0001"
down_revision = None

# No B-tree holds a user's text of any length: PostgreSQL would refuse a long one, and stop its station for good.
TABLES = """
CREATE TABLE stations (
    name text PRIMARY KEY,
    role name,  -- the one role, besides the hub's owner, that may write its rows
    identity text,  -- of its SQLite database
    place text,  -- the computer and folder that it last sent from
    seen_at timestamptz,
    sent_through bigint NOT NULL DEFAULT 0,  -- the last of its changes that the hub has
    newest_change bigint NOT NULL DEFAULT 0,  -- the last that it had made by then
    newest_token bigint
);

CREATE TABLE sheets (
    station text NOT NULL REFERENCES stations ON DELETE CASCADE,
    sheet_id bigint NOT NULL, condition text, source text, file_name text, measured_at timestamptz,
    received_at timestamptz, patches integer, verdict text, reason text, mean_de00 float8, p95_de00 float8,
    max_de00 float8, mean_rmse float8, active_mean_de00 float8, active_mean_rmse float8, baseline_version integer,
    active_version integer, job text, role text, excluded text, is_ok_sheet boolean, ok_mean_de00 float8,
    ok_max_de00 float8, mode text, instrument text, serial_number text, ok_marked_at timestamptz, ok_marked_by text,
    ink_figures jsonb NOT NULL,
    sent_through bigint NOT NULL,
    PRIMARY KEY (station, sheet_id)
);
CREATE INDEX sheets_by_condition ON sheets (station, condition, measured_at) INCLUDE (role, verdict);
CREATE INDEX sheets_by_time ON sheets (measured_at);

CREATE TABLE jobs (
    station text NOT NULL REFERENCES stations ON DELETE CASCADE,
    name text NOT NULL, condition text NOT NULL, stage text NOT NULL, inks text
);
CREATE INDEX jobs_by_name ON jobs USING hash (name);

CREATE TABLE alerts (
    station text NOT NULL REFERENCES stations ON DELETE CASCADE,
    alert_id bigint NOT NULL, condition text, kind text, severity text, ink text, opened_at timestamptz,
    resolved_at timestamptz, message text, subject text, acknowledged_at timestamptz, silenced_until timestamptz,
    reopenings integer,
    PRIMARY KEY (station, alert_id)
);
CREATE INDEX open_alerts ON alerts (station) WHERE resolved_at IS NULL;

ALTER TABLE stations ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_all ON stations FOR SELECT USING (true);
CREATE POLICY write_own ON stations FOR UPDATE USING (role = current_user);
"""

OWN_ROWS = """
ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_all ON {table} FOR SELECT USING (true);
CREATE POLICY write_own ON {table} USING (station IN (SELECT s.name FROM stations s WHERE s.role = current_user));
"""

# A job is summed up here, and not at its station, whose retention may have deleted its first sheets.
VIEWS = """
CREATE VIEW drift AS
SELECT station, sheet_id, condition, source, file_name, measured_at, received_at, patches, verdict, reason,
    mean_de00, p95_de00, max_de00, mean_rmse, active_mean_de00, active_mean_rmse, baseline_version, active_version,
    job, role, excluded, is_ok_sheet, ok_mean_de00, ok_max_de00, mode, instrument, serial_number
FROM sheets;

CREATE VIEW ink_drift AS
SELECT station, sheet_id, i.ink, i.density_change, i.tvi_change, condition, measured_at, job, role
FROM sheets, jsonb_to_recordset(ink_figures) AS i (ink text, density_change float8, tvi_change float8);

CREATE VIEW alert_history AS
SELECT station, alert_id, condition, kind, severity, ink, opened_at, resolved_at, message, subject,
    acknowledged_at, silenced_until, reopenings
FROM alerts;

CREATE VIEW job_history AS
SELECT s.station, job, s.condition, first_at, last_at, sheets, make_ready, failed, held,
    (sheets - failed)::float8 / nullif(sheets, 0) AS within_tolerance, ok_sheet_id,
    CASE WHEN failed = sheets AND (stage = 'abandoned' OR (sheets > 0 AND ok_sheet_id IS NULL)) THEN 'failed'
        WHEN failed > 0 THEN 'partly within tolerance'
        WHEN sheets > 0 THEN 'within tolerance'
        WHEN ok_sheet_id IS NOT NULL THEN 'signed off'
        WHEN make_ready > 0 THEN 'make-ready'
        ELSE 'not judged' END AS outcome,
    (SELECT ok_marked_at FROM sheets o WHERE (o.station, o.sheet_id) = (s.station, ok_sheet_id)) AS ok_marked_at,
    (SELECT ok_marked_by FROM sheets o WHERE (o.station, o.sheet_id) = (s.station, ok_sheet_id)) AS ok_marked_by, inks
FROM (
    SELECT station, job, condition, min(measured_at) AS first_at, max(measured_at) AS last_at,
        count(*) FILTER (WHERE role != 'make-ready' AND verdict != 'held') AS sheets,
        count(*) FILTER (WHERE role = 'make-ready') AS make_ready,
        count(*) FILTER (WHERE role != 'make-ready' AND verdict = 'fail') AS failed,
        count(*) FILTER (WHERE verdict = 'held') AS held,
        max(sheet_id) FILTER (WHERE is_ok_sheet) AS ok_sheet_id
    FROM sheets
    WHERE job IS NOT NULL AND role NOT IN ('reference', 'void')
    GROUP BY station, job, condition
) s
LEFT JOIN jobs j ON (j.station, j.name, j.condition) = (s.station, s.job, s.condition);

CREATE VIEW station_status AS
SELECT name AS station, seen_at AS last_seen_at,
    coalesce(seen_at < now() - interval '5 minutes', true) AS is_silent, sent_through < newest_change AS is_catching_up
FROM stations;
"""


def upgrade() -> None:
    policies = "".join(OWN_ROWS.format(table=table) for table in ("sheets", "jobs", "alerts"))
    for statement in (TABLES + policies + VIEWS).split(";\n")[:-1]:
        op.get_bind().exec_driver_sql(statement)

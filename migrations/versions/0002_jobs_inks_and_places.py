"""Jobs, any inks, places on the sheet, corrections of the record, and what a hub needs of a station."""

from alembic import op

revision = "0002"
down_revision = "0001"

COLUMNS = """
ALTER TABLE sources ADD COLUMN path TEXT;
ALTER TABLE files ADD COLUMN dismissed_at TEXT;
ALTER TABLE deleted_files ADD COLUMN by_person BOOLEAN DEFAULT 0 NOT NULL;
ALTER TABLE sheets ADD COLUMN ok_marked_by TEXT;
ALTER TABLE sheets ADD COLUMN side TEXT;
ALTER TABLE sheets ADD COLUMN late BOOLEAN DEFAULT 0 NOT NULL;
ALTER TABLE layouts RENAME COLUMN cmyk_sha256 TO tones_sha256;
ALTER TABLE layouts ADD COLUMN inks TEXT DEFAULT '["C","M","Y","K"]' NOT NULL;
ALTER TABLE layout_patches ADD COLUMN other_tones TEXT;
ALTER TABLE layout_patches ADD COLUMN name TEXT;
ALTER TABLE layout_patches ADD COLUMN side TEXT;
ALTER TABLE layout_patches ADD COLUMN zone INTEGER;
ALTER TABLE judgements ADD COLUMN ok_sheet_id INTEGER;
ALTER TABLE judgements ADD COLUMN job_inks TEXT;
ALTER TABLE findings ADD COLUMN reasons TEXT DEFAULT '[]' NOT NULL;
ALTER TABLE conditions RENAME COLUMN last_instrument TO instruments;
ALTER TABLE versions ADD COLUMN inks TEXT DEFAULT '["C","M","Y","K"]' NOT NULL;
ALTER TABLE versions ADD COLUMN paper TEXT;
ALTER TABLE alerts ADD COLUMN job TEXT;
ALTER TABLE alert_events ADD COLUMN sheet_id INTEGER;
ALTER TABLE alert_events ADD COLUMN job TEXT;
ALTER TABLE alert_events ADD COLUMN who TEXT;
ALTER TABLE outbox ADD COLUMN is_reminder BOOLEAN DEFAULT 0 NOT NULL;
ALTER TABLE outbox ADD COLUMN delivered_to TEXT DEFAULT '[]' NOT NULL;
CREATE INDEX sheets_in_turn ON sheets (condition, late, id);
CREATE INDEX files_by_name ON files (name, source);
CREATE INDEX events_by_job ON alert_events (job) WHERE job IS NOT NULL;
"""

TABLES = """
CREATE TABLE jobs (
    id INTEGER NOT NULL, condition TEXT NOT NULL, name TEXT NOT NULL, stage TEXT NOT NULL, inks TEXT,
    CONSTRAINT pk_jobs PRIMARY KEY (id)
);
CREATE UNIQUE INDEX jobs_by_name ON jobs (name, condition);
CREATE INDEX jobs_by_stage ON jobs (stage, condition);

CREATE TABLE ink_figures (
    judgement_id INTEGER NOT NULL, position INTEGER NOT NULL, ink TEXT NOT NULL, density FLOAT,
    density_change FLOAT, tvi_change FLOAT,
    CONSTRAINT pk_ink_figures PRIMARY KEY (judgement_id, position),
    CONSTRAINT fk_ink_figures_judgement_id FOREIGN KEY(judgement_id) REFERENCES judgements (id) ON DELETE CASCADE
) WITHOUT ROWID;

CREATE TABLE corrections (
    id INTEGER NOT NULL, time TEXT NOT NULL, who TEXT NOT NULL, action TEXT NOT NULL, condition TEXT, job TEXT,
    sheet_id INTEGER, file_id INTEGER, message TEXT NOT NULL, note TEXT, deleted_through TEXT,
    CONSTRAINT pk_corrections PRIMARY KEY (id)
);
CREATE INDEX corrections_by_job ON corrections (job);

CREATE TABLE follow_ups (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, noted_at TEXT NOT NULL, condition TEXT NOT NULL,
    jobs TEXT NOT NULL, sheet_id INTEGER NOT NULL, why TEXT NOT NULL, after_judgement INTEGER NOT NULL
);

CREATE TABLE trend_checkpoints (
    condition TEXT NOT NULL, sheet_id INTEGER NOT NULL, trends TEXT NOT NULL,
    CONSTRAINT pk_trend_checkpoints PRIMARY KEY (condition, sheet_id)
);

CREATE TABLE station (identity TEXT NOT NULL);

CREATE TABLE changes (
    id INTEGER NOT NULL, kind TEXT NOT NULL, row_id INTEGER, job TEXT, deleted BOOLEAN DEFAULT 0 NOT NULL,
    token INTEGER DEFAULT (random()) NOT NULL,
    CONSTRAINT pk_changes PRIMARY KEY (id)
);
"""

ROWS = """
INSERT INTO station VALUES (lower(hex(randomblob(16))));

INSERT INTO ink_figures (judgement_id, position, ink, density_change, tvi_change)
SELECT j.id, i.column1, i.column2,
    CASE i.column2 WHEN 'C' THEN c_density WHEN 'M' THEN m_density WHEN 'Y' THEN y_density ELSE k_density END,
    CASE i.column2 WHEN 'C' THEN c_tvi WHEN 'M' THEN m_tvi WHEN 'Y' THEN y_tvi ELSE k_tvi END
FROM judgements j CROSS JOIN (VALUES (0, 'C'), (1, 'M'), (2, 'Y'), (3, 'K')) i
WHERE j.verdict != 'held';

UPDATE findings SET reasons = '[' || replace(json_quote(j.reason), '; ', '","') || ']'
FROM judgements j WHERE j.id = findings.judgement_id AND j.reason IS NOT NULL;

UPDATE conditions SET instruments = json_array(instruments) WHERE instruments IS NOT NULL;

INSERT INTO trend_checkpoints
SELECT condition, (SELECT ifnull(max(id), 0) FROM sheets), trends FROM conditions WHERE trends IS NOT NULL;

UPDATE alert_events SET sheet_id = CAST(substr(message, 7) AS INTEGER) WHERE message GLOB 'Sheet [0-9]*';
UPDATE alert_events SET job = (SELECT job FROM sheets WHERE id = sheet_id) WHERE sheet_id IS NOT NULL;

UPDATE outbox SET is_reminder = title LIKE '%still open';

UPDATE sheets SET late = 1 WHERE id IN (
    SELECT id FROM (
        SELECT id, measured_at, max(measured_at) OVER (PARTITION BY condition ORDER BY id) AS newest
        FROM sheets WHERE role != 'reference'
    ) WHERE measured_at < newest
);

INSERT INTO jobs (condition, name, stage)
SELECT s.condition, s.job,
    CASE WHEN max(s.role != 'make-ready' OR j.verdict != 'fail' OR s.ok_marked_at IS NOT NULL)
        THEN 'running' ELSE 'abandoned' END
FROM sheets s JOIN judgements j ON j.id = s.judgement_id
WHERE s.job IS NOT NULL AND s.role != 'reference' AND j.verdict != 'held'
GROUP BY s.condition, s.job;

INSERT INTO changes (kind, row_id) SELECT 'sheet', id FROM sheets ORDER BY id;
INSERT INTO changes (kind, row_id) SELECT 'alert', id FROM alerts ORDER BY id;
"""

# Triggers, so that no write can forget the hub. Deleting writes no change: retention deletes nothing there.
TRIGGERS = """
CREATE TRIGGER sheet_changed AFTER UPDATE ON sheets
BEGIN INSERT INTO changes (kind, row_id) VALUES ('sheet', new.id); END;
CREATE TRIGGER sheet_left_job AFTER UPDATE OF job, condition ON sheets
WHEN old.job IS NOT NULL AND (old.job IS NOT new.job OR old.condition IS NOT new.condition)
BEGIN INSERT INTO changes (kind, job) VALUES ('job', old.job); END;
CREATE TRIGGER job_changed AFTER UPDATE ON jobs
BEGIN INSERT INTO changes (kind, job) VALUES ('job', new.name); END;
CREATE TRIGGER alert_opened AFTER INSERT ON alerts
BEGIN INSERT INTO changes (kind, row_id) VALUES ('alert', new.id); END;
CREATE TRIGGER alert_changed
AFTER UPDATE OF condition, severity, ink, message, resolved_at, acknowledged_at, silenced_until ON alerts
BEGIN INSERT INTO changes (kind, row_id) VALUES ('alert', new.id); END;
"""

VIEWS = """
DROP VIEW ink_drift;

CREATE VIEW ink_drift AS
SELECT s.id AS sheet_id, i.ink, i.density_change, i.tvi_change, s.condition, s.measured_at, s.job, s.role
FROM sheets s
JOIN ink_figures i ON i.judgement_id = s.judgement_id;

CREATE VIEW ink_densities AS
SELECT s.id AS sheet_id, i.ink, i.density, s.side, s.condition, s.measured_at, s.job, s.role
FROM sheets s
JOIN ink_figures i ON i.judgement_id = s.judgement_id;

CREATE VIEW zone_drift AS
SELECT s.id AS sheet_id, json_extract(z.value, '$.side') AS side, json_extract(z.value, '$.zone') AS zone,
    i.key AS ink, json_extract(i.value, '$.density') AS density,
    json_extract(i.value, '$.density_change') AS density_change, s.condition, s.measured_at, s.job, s.role
FROM sheets s
JOIN findings d ON d.judgement_id = s.judgement_id,
    json_each(d.json, '$.zones') z, json_each(z.value, '$.inks') i;

CREATE VIEW spot_drift AS
SELECT s.id AS sheet_id, json_extract(p.value, '$.name') AS name, json_extract(p.value, '$.de00') AS de00,
    json_extract(p.value, '$.verdict') AS verdict, s.condition, s.measured_at, s.job, s.role
FROM sheets s
JOIN findings d ON d.judgement_id = s.judgement_id, json_each(d.json, '$.spots') p;

CREATE VIEW patch_tones AS
SELECT s.id AS sheet_id, p.position, p.patch_id, p.name, p.side, p.zone, i.value AS ink,
    CASE i.value WHEN 'C' THEN p.c WHEN 'M' THEN p.m WHEN 'Y' THEN p.y WHEN 'K' THEN p.k
        ELSE (SELECT t.value FROM json_each(p.other_tones) t WHERE t.key = i.value) END AS tone
FROM sheets s
JOIN judgements j ON j.id = s.judgement_id
JOIN layouts l ON l.id = j.layout_id
JOIN layout_patches p ON p.layout_id = l.id, json_each(l.inks) i;

CREATE VIEW job_history AS
SELECT job, condition, first_at, last_at, sheets, make_ready, failed, held,
    1.0 * (sheets - failed) / nullif(sheets, 0) AS within_tolerance, ok_sheet_id,
    CASE WHEN failed = sheets AND (stage = 'abandoned' OR (sheets > 0 AND ok_sheet_id IS NULL)) THEN 'failed'
        WHEN failed > 0 THEN 'partly within tolerance'
        WHEN sheets > 0 THEN 'within tolerance'
        WHEN ok_sheet_id IS NOT NULL THEN 'signed off'
        WHEN make_ready > 0 THEN 'make-ready'
        ELSE 'not judged' END AS outcome,
    (SELECT ok_marked_at FROM sheets WHERE id = ok_sheet_id) AS ok_marked_at,
    (SELECT ok_marked_by FROM sheets WHERE id = ok_sheet_id) AS ok_marked_by, inks
FROM (
    SELECT s.job, s.condition, min(s.measured_at) AS first_at, max(s.measured_at) AS last_at,
        sum(s.role != 'make-ready' AND j.verdict != 'held') AS sheets,
        sum(s.role = 'make-ready') AS make_ready,
        sum(s.role != 'make-ready' AND j.verdict = 'fail') AS failed,
        sum(j.verdict = 'held') AS held,
        max(iif(s.ok_marked_at IS NULL, NULL, s.id)) AS ok_sheet_id,
        (SELECT stage FROM jobs WHERE jobs.name = s.job AND jobs.condition = s.condition) AS stage,
        (SELECT inks FROM jobs WHERE jobs.name = s.job AND jobs.condition = s.condition) AS inks
    FROM sheets s
    JOIN judgements j ON j.id = s.judgement_id
    WHERE s.job IS NOT NULL AND s.role NOT IN ('reference', 'void')
    GROUP BY s.job, s.condition
);

CREATE VIEW correction_history AS
SELECT id AS correction_id, time, who, action, condition, job, sheet_id, file_id, message, note
FROM corrections;
"""


def upgrade() -> None:
    for statement in (COLUMNS + TABLES + ROWS + VIEWS + TRIGGERS).split(";\n")[:-1]:
        op.get_bind().exec_driver_sql(statement)

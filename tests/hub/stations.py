"""A shop that is a station of a hub, and the comparison of what each of the two holds."""

from datetime import datetime

from tests.hub.server import query
from tests.shop import Shop

# Each view, and the columns that order it.
VIEWS = {
    "drift": ("sheet_id",),
    "ink_drift": ("sheet_id", "ink"),
    "alert_history": ("alert_id",),
    "job_history": ("job", "condition"),
}


class Station(Shop):
    def __init__(self, folder, name, owner_url):
        self.name, self.owner_url, self.url = name, owner_url, owner_url
        super().__init__(folder)

    def configure(self, more="", **tables):
        tables.setdefault("source", "job_pattern = '^(.+)_'")
        super().configure(f'[hub]\nurl = "{self.url}"\nstation = "{self.name}"\n{more}', **tables)

    def enrol(self):
        # A copied database is a clone, where each real station makes its own.
        self.query("UPDATE station SET identity = lower(hex(randomblob(16)))")
        self.json("hub", "init", "--url", self.owner_url)
        self.url = self.json("hub", "add", self.name, "--url", self.owner_url)["url"]
        self.configure()
        return self

    def pull(self, job, *faults):
        """Ingests a sheet of the job for each fault. Gives the last one's id."""
        self.json("ingest", *(self.export(fault, f"{job}_{self.count}.txt") for fault in faults))
        return self.column("SELECT max(sheet_id) FROM drift")[0]

    def sync(self, *options):
        return self.json("hub", "sync", *options)

    def own_rows(self):
        def typed(name, value):
            return datetime.fromisoformat(value) if value and name.endswith(("_at", "_until")) else value

        def rows(view):
            for row in self.query(f"SELECT * FROM {view}"):
                yield {name: typed(name, value) for name, value in row.items()} | {"station": self.name}

        return {view: _in_order(view, rows(view)) for view in VIEWS}

    def rows_at_hub(self):
        sql = "SELECT * FROM {} WHERE station = %s"
        return {view: _in_order(view, query(self.owner_url, sql.format(view), self.name)) for view in VIEWS}

    def sync_and_compare(self, *options):
        self.sync(*options)
        assert self.rows_at_hub() == self.own_rows()


def _in_order(view, rows):
    return sorted(rows, key=lambda row: [(row[name] is None, row[name]) for name in VIEWS[view]])

import time
from datetime import datetime

from apscheduler.schedulers import base

from qcd import station
from qcd.daemon import chores, schedule, watch
from qcd.store.backup import dated_backups
from tests.shop import MAGENTA, wait_for

YEAR = 365 * 86400


def test_jobs_go_on_and_nothing_is_deleted_when_the_clock_jumps(shop, running, monkeypatch, caplog):
    real_time, jump = time.time, 0

    class Jumping(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(time.time(), tz)

    monkeypatch.setattr(time, "time", lambda: real_time() + jump)
    for module in (base, chores, schedule, station, watch):
        monkeypatch.setattr(module, "datetime", Jumping)
    shop.configure('[backup]\nfolder = "backups"\n[retention]\ndays = 30')
    with running(shop):
        shop.export(MAGENTA)
        shop.wait_for_sheets(1)
        for count, years in enumerate((0, 50, -10), 1):
            jump = years * YEAR
            year = f"{Jumping.now().year}"
            wait_for(lambda year=year: [at[:4] for at in shop.column("SELECT done_at FROM chores")] == [year] * 2)
            assert len(dated_backups(shop.folder / "backups")) == count
        shop.export()
        assert len(shop.wait_for_sheets(2)) == 2
    assert caplog.text.count("the clock jumped") == 2
    assert [event["event"] for event in shop.events("tolerance")] == ["opened"]

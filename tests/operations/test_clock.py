from datetime import UTC, datetime

import time_machine

from qcd.store.backup import dated_backups
from tests.shop import MAGENTA, wait_for


def test_chores_go_on_and_nothing_is_deleted_when_the_clock_jumps(shop, running, caplog):
    shop.configure('[backup]\nfolder = "backups"\n[retention]\ndays = 30')
    this_year = datetime.now(UTC).year
    with time_machine.travel(datetime.now(UTC)) as clock, running(shop):
        shop.export(MAGENTA)
        shop.wait_for_sheets(1)
        for count, years in enumerate((0, 50, -10), 1):
            if years:
                clock.move_to(datetime(this_year + years, 6, 1, tzinfo=UTC))
            year = str(this_year + years)
            wait_for(lambda year=year: [at[:4] for at in shop.column("SELECT done_at FROM chores")] == [year] * 2)
            assert len(dated_backups(shop.folder / "backups")) == count
        shop.export()
        assert len(shop.wait_for_sheets(2)) == 2
    assert caplog.text.count("the clock jumped") == 2
    assert [event["event"] for event in shop.events("tolerance")] == ["opened"]

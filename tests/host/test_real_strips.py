import stat
import sys

import pytest

from qcd import formats
from tests.service.test_main_path import cut
from tests.shop import wait_for


@pytest.mark.skipif(sys.platform != "win32", reason="the main path's own tests cover this system")
def test_on_windows_real_strips_are_judged_and_archived_even_if_read_only(empty_shop, real_data):
    shop, wedge = empty_shop, formats.read_layout(real_data / "layouts/mediawedge3.txt")
    shop.configure(source=f"archive = '{shop.folder / 'done'}'")
    assert shop.run("train", real_data / "charts/r2-april.txt").returncode == 0
    with shop.daemon():
        for number, name in enumerate(("r2-april.txt", "r2-april-laminated.txt"), 1):
            strip = shop.write(cut(formats.read_file(real_data / "charts" / name)[0], wedge), f"Δ {name}", shop.folder)
            strip.chmod(stat.S_IREAD)
            strip.rename(shop.exports / strip.name)
            stored = shop.wait_for_sheets(number)
        wait_for(lambda: not any(shop.exports.iterdir()))
        status, alerts = shop.run("status"), shop.run("alerts")
    assert [row["verdict"] for row in stored] == ["pass", "fail"]
    assert sorted(path.name for path in (shop.folder / "done").iterdir()) == sorted(row["file_name"] for row in stored)
    assert (status.returncode, alerts.returncode) == (1, 0) and "ΔE00" in status.stdout

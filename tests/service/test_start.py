"""A baseline from strips, and the versions that follow it."""

from dataclasses import replace
from datetime import timedelta

import pytest

from qcd.colorimetry.cie import reading_lab
from qcd.errors import InputError
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.shop import MAGENTA


def test_the_strips_that_wait_become_the_baseline(empty_shop):
    shop = empty_shop
    assert shop.ingest(None, None, MAGENTA + MAGENTA, None) == ["held"] * 4
    with pytest.raises(InputError, match=r"pull-0003\.txt differs"):
        shop.invoke("train")
    assert shop.query("SELECT * FROM model_versions") == []
    shop.json("sheets", "dismiss", 3)
    trained = shop.json("train")
    assert (trained["is_baseline"], trained["sheets_judged"], trained["holdout_mean_de00"]) == (True, 3, None)
    assert shop.ingest(None) == ["pass"]
    found = shop.json("check", shop.export(MAGENTA))
    assert (found["verdict"], found["advice"][0]["ink"], found["advice"][0]["cause"]) == ("fail", "M", "dot_gain")


def test_a_strip_that_lacks_an_ink_is_named(empty_shop):
    strips = [empty_shop.export(fault) for fault in (None, Fault(missing=("Y",)), None)]
    with pytest.raises(InputError, match=r"pull-0002\.txt has no yellow"):
        empty_shop.invoke("train", *strips)


def test_a_good_sheet_extends_the_baseline_and_leaves_its_alerts_standing(empty_shop):
    shop = empty_shop
    shop.json("train", shop.export(cmyk=layouts.strip()[:36]))
    before = shop.json("predict", "0,100,0,0")["readings"][0]["patches"][0]["lab"]
    shop.ingest(Fault(density={"M": 0.03}), MAGENTA)
    assert shop.json("sheets", "show", 1)["unknown"]
    with pytest.raises(InputError, match="only a good sheet"):
        shop.invoke("train", "--extend", 2)
    shop.ingest(Fault(tvi={"M": 3.5}))
    with pytest.raises(InputError, match="has drifted"):
        shop.invoke("train", "--extend", 3)
    assert shop.json("train", "--extend", 1)["is_baseline"]
    assert not shop.json("check", shop.export())["unknown"]
    assert shop.json("predict", "0,100,0,0")["readings"][0]["patches"][0]["lab"] == pytest.approx(before, abs=0.01)
    assert ("tolerance", "") in shop.open_alerts()


def test_a_model_far_from_the_baseline_says_how_to_replace_that(shop):
    assert "qcd models approve 2" in shop.invoke("train", shop.export(MAGENTA + MAGENTA)).stdout


def test_no_version_of_another_mode_becomes_active(shop):
    shop.configure(condition='mode = "M0"')
    shop.json("train", shop.export(mode="M0"), "--baseline")
    for command in (["rollback"], ["promote", 1]):
        with pytest.raises(InputError, match="mode"):
            shop.invoke("models", *command)
    assert shop.column("SELECT version FROM model_versions WHERE is_active") == [2]


def test_init_takes_the_mode_from_the_folders_own_exports(empty_shop):
    shop = empty_shop
    shop.config_path.unlink()
    shop.exports = shop.folder / 'it\'s "here"'
    strips = [shop.export(mode="M0") for _ in range(3)]
    shop.invoke("init", "--folder", shop.exports)
    assert (shop.config.conditions["coated"].mode, shop.config.sources["isis"].path) == ("M0", shop.exports)
    shop.json("train", *strips)
    assert shop.json("check", shop.export(MAGENTA, mode="M0"))["advice"][0]["ink"] == "M"


def test_a_folders_old_exports_are_no_part_of_the_first_baseline(empty_shop):
    empty_shop.ingest(*[Fault(tvi={"M": 4})] * 4)
    empty_shop.clock += timedelta(days=30)
    empty_shop.ingest(None, None)
    assert empty_shop.json("train")["trained_on"] == "pull-0005.txt, pull-0006.txt"


def test_a_full_chart_with_only_lab_retrains(shop):
    chart = shop.press.chart(layouts.chart(200), Fault(tvi={"M": 8}))
    path = shop.write(replace(chart, spectra=None, wavelengths=None, lab=reading_lab(chart)))
    assert shop.json("retrain", "--from", path)["event"] == "promoted"

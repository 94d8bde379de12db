"""Zones and sides: as files state them, and as a bar's repeats show them."""

from dataclasses import replace

import numpy as np
import pytest

from qcd import formats
from qcd.sheet import Reading
from tests.formats.checks import read_one

SOLIDS = np.eye(4) * 100


def reading_of(tones, **facts):
    return Reading(formats.CountedIds.of(len(tones)), tones=np.asarray(tones, float), **facts)


def bar(zones, fillers=2):
    """Four solids in each zone, and tints that never repeat."""
    tints = np.random.default_rng(0).integers(1, 99, (zones, fillers, 4))
    return np.vstack([part for zone in tints for part in (zone[:1], SOLIDS, zone[1:])])


def zones_of(tones, **options):
    return formats.placed(reading_of(tones), **options).zones


def in_order(zones, patches):
    return tuple(np.repeat(np.arange(1, zones + 1), patches).tolist())


def test_columns_are_read_and_written():
    reading = read_one("Side,Ink key,K,L,a,b\nTop,Z3,100,20,0,0\nverso,4.0,50,60,0,0\n,,0,95,0,0\n")
    for each in (reading, read_one(formats.write_cgats(reading))):
        assert (each.sides, each.zones) == (("front", "back", None), (3, 4, None))


def test_a_column_that_names_no_places_is_noticed():
    reading = read_one("Side,Zone,L,a,b\nleft,north,20,0,0\n")
    assert (reading.sides, reading.zones, len(reading.notices), reading.unfit) == (None, None, 2, None)


@pytest.mark.parametrize("zones", [4, 23, 32])
def test_a_bars_repeats_are_numbered_in_order(zones):
    assert zones_of(bar(zones)) == in_order(zones, 6)
    assert zones_of(bar(zones), reverse=True) == in_order(zones, 6)[::-1]


def test_a_bar_that_ends_within_a_repeat():
    assert zones_of(bar(10)[:-3]) == in_order(10, 6)[:-3]


def test_an_extra_patch_shifts_no_solid_into_another_zone():
    tones = np.insert(bar(10), 30, [0, 0, 0, 0], axis=0)
    zones = np.array(zones_of(tones))
    for solid in SOLIDS:
        assert zones[(tones == solid).all(axis=1)].tolist() == list(range(1, 11))


def test_a_bar_is_shared_among_the_presss_keys():
    assert zones_of(bar(8), keys=16) == in_order(16, 3)


@pytest.mark.parametrize("by_columns", [False, True])
def test_a_black_bar_of_several_rows(by_columns):
    rows = np.tile([[100, 10, 100, 75], [25, 100, 50, 100], [100, 75, 100, 0]], 18)
    keys = np.tile(in_order(18, 4), (3, 1))
    order = "F" if by_columns else "C"
    reading = reading_of(rows.ravel(order)[:, None], inks=("K",))
    assert formats.placed(reading).zones == tuple(keys.ravel(order))


def test_each_side_has_its_own_bar():
    reading = reading_of(np.vstack([bar(5), bar(5)]), sides=("front",) * 30 + (None,) * 30)
    placed = formats.placed(reading, side="back")
    assert (placed.zones, placed.sides) == (in_order(5, 6) * 2, ("front",) * 30 + ("back",) * 30)


def test_stated_zones_are_kept_and_can_be_reversed():
    reading = replace(reading_of(bar(4)), zones=(3,) * 12 + (5,) * 12)
    assert formats.placed(reading, keys=10) is reading
    assert formats.placed(reading, keys=10, reverse=True).zones == (8,) * 12 + (6,) * 12


@pytest.mark.parametrize(("colours", "times"), [(79, 12), (12, 12), (20, 4), (72, 3)])
def test_colours_repeated_at_random_are_no_bar(colours, times):
    rng = np.random.default_rng(1)
    tones = np.tile(np.vstack([SOLIDS, rng.integers(1, 99, (colours - 4, 4))]), (times, 1))
    assert all(zones_of(rng.permutation(tones)) is None for _ in range(20))


def test_the_real_runs_rows_are_bars(real_data):
    run = np.load(real_data / "runs/black-run.npz")
    tones, keys = run["tone"][:4], np.tile(np.unique(run["zone"], return_inverse=True)[1] + 1, (4, 1))
    reading = reading_of(tones[tones >= 0][:, None], inks=("K",))
    assert formats.placed(reading).zones == tuple(keys[tones >= 0])

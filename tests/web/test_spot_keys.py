"""A spot's keys on the Press page and on a sheet's."""

from dataclasses import replace

import pytest

from qcd.inks import CMYK
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.web.conftest import words

LEAF = "Leaf Green"


def test_the_pages_show_the_key_that_the_advice_names_and_a_missing_spot(shop, client_of):
    bar = layouts.bar(16, (*CMYK, LEAF))
    solid = shop.reading(cmyk=bar.select([4]))
    shop.write(replace(solid, tones=None, names=(LEAF,)), "spots.txt", shop.config_path.parent)
    shop.configure('[spots]\nlibraries = ["spots.txt"]')
    shop.json("ingest", shop.export(Fault(keys={LEAF: {12: -0.3}}), cmyk=bar))
    client = client_of(shop)
    (row,) = client.get("/api/sheets/1").json["panels"][0]["spot_keys"]
    failed = [(key["zone"], key["change"]["value"]) for key in row["keys"] if key["change"]["result"] == "fail"]
    assert failed == [(12, pytest.approx(-0.3, abs=0.06))]
    for path in ("/", "/sheets/1"):
        text = words(client.get(path).text)
        assert f"{LEAF}, zone 12:" in text and f"{LEAF} zone 12: " in text
    shop.json("ingest", shop.export(Fault(missing=(LEAF,)), cmyk=bar))
    assert f"Check that the {LEAF} unit is printing" in words(client.get("/").text)

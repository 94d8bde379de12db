"""Libraries of named colours."""

import numpy as np
import pytest

from qcd import formats
from tests.formats import samples
from tests.formats.samples import cxf, cxf_object, cxf_specification, cxf_spectrum


@pytest.fixture
def library(tmp_path):
    def read(text):
        (tmp_path / "brand.lib").write_text(text, "utf-8")
        return {colour.name: colour for colour in formats.read_spot_library(tmp_path / "brand.lib")}

    return read


def grey(reflectance):
    return cxf_spectrum([reflectance] * 36, "S")


@pytest.mark.parametrize(
    "text",
    [
        "Name,L,a,b\nPaper,95,0,0\nGold,60,5,40\ngold 50 %,78,2,20\n",
        "Colour;Tint (%);L*;a*;b*\nGold;100;60;5;40\nGold;50;78;2;20\nGold;0;95;0;0\n",
        "ID,K,Gold,L,a,b\n1,0,0,95,0,0\n2,0,50,78,2,20\n3,0,100,60,5,40\n4,100,0,15,0,0\n",
        samples.cgats(
            ["SAMPLE_ID", "LAB_L", "LAB_A", "LAB_B"],
            [["Substrate", "95", "0", "0"], ["Gold", "60", "5", "40"], ['"Gold (50%)"', "78", "2", "20"]],
        ),
    ],
    ids=["in the name", "a Tint column", "an ink column", "CGATS"],
)
def test_a_solid_with_its_tint_and_paper(library, text):
    (gold,) = library(text).values()
    assert (gold.name, gold.lab.tolist(), gold.spectrum, gold.substrate.lab[0]) == ("Gold", [60, 5, 40], None, 95)
    assert [(tint.tone, tint.lab[0]) for tint in gold.tints] == [(50, 78)]


def test_a_recipe_is_no_tint(library):
    colours = library("Name,C,M,Y,K,L,a,b\nSky,40,0,0,0,78,-12,-22\nSky,40,0,0,0,79,-12,-22\n")
    assert (colours["Sky"].lab[0], colours["Sky"].tints) == (78.5, ())


def test_cxf_standards_need_not_be_measured_alike(library):
    lab = f"<cc:ColorValues>{samples.cxf_values('ColorCIELab', 'LAB', (60, 5, 40), 'S')}</cc:ColorValues>"
    objects = [cxf_object("Standard", "Slate", grey(0.2)), cxf_object("Standard", "Gold", lab)]
    colours = library(cxf([*objects, cxf_object("Trial", "Slate", grey(0.4))], cxf_specification("S")))
    np.testing.assert_allclose(colours["Slate"].spectrum, 0.2)
    assert colours["Gold"].lab.tolist() == [60, 5, 40]


def test_cxf_x4_tints_over_black_are_left_out(library):
    sets = {"Substrate": {0: 0.9, 50: 0.4, 100: 0.1}, "Process_Black": {0: 0.02, 100: 0.03}}
    objects, ink = [], ""
    for background, tints in sets.items():
        objects += [
            cxf_object("Tint", "Any", grey(value)).replace(" Name=", f' Id="{background}{tone}" Name=')
            for tone, value in tints.items()
        ]
        listed = "".join(f'<Measurement TintLevel="{tone}" ObjectRef="{background}{tone}"/>' for tone in tints)
        ink += f'<MeasurementSet Background="{background}">{listed}</MeasurementSet>'
    custom = f'<cc:CustomResources><SpotInkCharacterisation SpotInkName="Slate">{ink}</SpotInkCharacterisation>'
    (slate,) = library(cxf(objects, cxf_specification("S"), custom + "</cc:CustomResources>")).values()
    spectra = [slate.substrate.spectrum, slate.tints[0].spectrum, slate.spectrum]
    assert (slate.name, np.array(spectra)[:, 9].tolist()) == ("Slate", [0.9, 0.4, 0.1])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ID,L,a,b\n1,60,5,40\n", "needs a Name column"),
        ("Name,L,a,b\nGold,60,5,40\nGOLD,80,2,20\n", "different colours are called 'Gold'"),
        ("Name,Tint,L,a,b\nGold,1,60,5,40\nGold,0.5,80,2,20\n", "in percent"),
        ("Illuminant: D65\nName,L,a,b\nGold,60,5,40\n", "illuminant D65"),
    ],
)
def test_refusals(library, text, reason):
    with pytest.raises(formats.FormatError, match=rf"brand\.lib: .*{reason}"):
        library(text)

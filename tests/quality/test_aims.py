import numpy as np
import pytest

from qcd.colorimetry.aim_curves import g7_magenta, g7_reflectance
from qcd.config import Condition, Tolerances
from qcd.errors import InputError
from qcd.quality.aims import distance_from_aim
from qcd.quality.judge import judge
from qcd.quality.limits import load_limits, shipped_limits
from qcd.quality.standard import Standard
from qcd.sheet import Sheet
from qcd.simulator import layouts
from qcd.simulator.press import Fault
from tests.quality.support import (
    STRIP,
    ExactModel,
    aim_standard,
    check_named,
    exact_standard,
    lab_only,
    position,
    printed,
    sheet_of,
)

AIM = lab_only(printed(noise=0))
LOOSE = Tolerances(100, 100, 100, 1, 1, 100)


def by_aim(limits=None, aim=AIM, **settings):
    return aim_standard(aim, limits, **settings)


def test_with_no_model_a_sheet_is_judged_against_the_aim_and_says_so():
    good, bad = judge(printed(), by_aim()), judge(printed(Fault(tvi={"M": 12})), by_aim())
    assert (good.verdict, bad.verdict, good.findings.against, good.mean_rmse) == ("pass", "fail", "aim", None)
    assert "against the aim" in good.reasons[0]


def test_an_aim_names_the_ink_and_judges_tones_that_it_lacks():
    chart = lab_only(printed(cmyk=layouts.chart(200), noise=0))
    assert judge(printed(), by_aim(aim=chart)).verdict == "pass"
    found = judge(printed(Fault(density={"M": 0.2})), by_aim(aim=chart))
    assert (found.verdict, found.ink, found.reference) == ("fail", "M", "aim")


def test_the_tone_curve_is_the_aims_own():
    gains = Fault(tvi=dict.fromkeys("CMYK", 7))
    for aim in (printed(gains, noise=0), lab_only(printed(gains, noise=0))):
        assert judge(printed(gains), by_aim("iso12647-2", aim)).verdict == "pass"
        found = judge(printed(), by_aim("iso12647-2", aim))
        gain = {check.ink: check.value for check in found.findings.checks if check.name.endswith("Mid-tone TVI")}
        assert gain == pytest.approx(dict.fromkeys("CMYK", 7), abs=1)


@pytest.mark.parametrize(
    ("fault", "limit", "ink"),
    [
        (Fault(highlights={"Y": 3.6}), "Highlight TVI", "Y"),
        (Fault(shadows={"K": -3.6}), "Shadow TVI", "K"),
        (Fault(tvi={"C": 3, "M": -3}), "Mid-tone spread", None),
        (Fault(density={"C": -0.3}), "Solids ΔE*ab", "C"),
    ],
)
def test_each_limit_of_iso_12647_2_binds_and_names_its_ink(fault, limit, ink):
    found = judge(printed(fault, noise=0), by_aim("iso12647-2"))
    failed = [(check.name, check.ink) for check in found.findings.checks if check.binding and check.result == "fail"]
    assert (found.verdict, failed) == ("fail", [(f"ISO 12647-2: {limit}", ink)])


def test_with_no_baseline_the_chosen_limit_set_decides():
    sheet = printed(Fault(tvi=dict.fromkeys("CMYK", 2.8)), noise=0)
    tight = Tolerances(mean_de00=1)
    assert judge(sheet, by_aim(tolerances=tight)).verdict == "fail"
    assert judge(sheet, by_aim("iso12647-2", tolerances=tight)).verdict == "pass"
    no_solids = sheet.select(STRIP.max(axis=1) < 100)
    assert judge(no_solids, by_aim("iso12647-2", tolerances=tight)).verdict == "fail"


def test_a_solid_off_its_aim_is_given_its_best_density():
    found = judge(printed(Fault(density={"C": -0.3}), noise=0), by_aim("iso12647-2"))
    right = judge(printed(noise=0), by_aim()).findings.figures.solids["C"]
    assert found.findings.solids["C"].best_match.best_density == pytest.approx(right, abs=0.03)
    assert any("run it at" in notice for notice in found.findings.notices)


def test_with_no_model_a_limit_set_cannot_pass_what_it_cannot_see():
    g7 = Standard(Condition(), limits=load_limits("g7-grayscale"))
    assert judge(printed(cmyk=STRIP[1:5]), g7).verdict == "warn"
    assert judge(sheet_of(STRIP, printed().spectra[::-1]), g7).verdict == "held"
    assert judge(printed(), Standard(Condition(), limits=load_limits("iso12647-2"))).verdict == "held"


def test_tones_rounded_to_eight_bits_still_find_the_aim():
    sheet = printed()
    assert judge(sheet_of((STRIP * 2.55).round() / 2.55, sheet.spectra), by_aim("iso12647-7")).verdict == "pass"


def test_a_binding_limit_fails_a_sheet_that_matches_its_baseline():
    heavy = Fault(tvi={"M": 6})
    found = judge(printed(heavy), exact_standard(heavy, AIM, load_limits("ISO 12647-2")))
    assert found.verdict == "fail" and found.mean_de00 < 0.5 < found.findings.from_aim.mean_de00
    assert any(reason.startswith("ISO 12647-2: Mid-tone TVI of magenta is") for reason in found.reasons)
    assert {check.ink for check in found.findings.checks if check.result == "fail"} == {"M", None}
    assert check_named(found, "ISO 12647-2: Mid-tone spread").result == "fail"


def test_a_limit_without_its_patches_is_not_evaluated_and_warns():
    found = judge(printed(cmyk=STRIP[(STRIP != [0, 0, 0, 100]).any(axis=1)]), by_aim("iso12647-7"))
    assert (found.verdict, check_named(found, "ISO 12647-7: Solids ΔE00").result) == ("warn", "not evaluated")
    assert check_named(found, "ISO 12647-7: CMY solids ΔH*ab").result == "pass"


def test_hue_difference_by_hand():
    at, lab = position(100, 0, 0, 0), AIM.lab.copy()
    turned = complex(*lab[at, 1:]) * np.exp(0.05j)
    lab[at, 1:] = turned.real, turned.imag
    found = judge(Sheet(AIM.layout, lab, None), by_aim("iso12647-7"))
    check = check_named(found, "ISO 12647-7: CMY solids ΔH*ab")
    assert (check.value, check.result) == (pytest.approx(2 * abs(turned) * np.sin(0.025), abs=0.001), "fail")


def test_substrate_correction_moves_the_aim_and_shows_both_results():
    sheet = printed(Fault(paper_b=-7))
    assert judge(sheet, by_aim("iso12647-7")).verdict == "fail"
    found = judge(sheet, by_aim("iso12647-7", substrate_correction=True))
    assert (found.verdict, found.findings.substrate.absolute) == ("pass", "fail")
    mean, paper = (check_named(found, f"ISO 12647-7: {name} ΔE00") for name in ("Mean", "Paper"))
    assert mean.value < 1 < mean.absolute
    assert (paper.result, paper.binding) == ("fail", False)


def test_substrate_correction_does_not_hide_drift_from_the_baseline():
    standard = exact_standard(None, AIM, load_limits("iso12647-7"), substrate_correction=True)
    assert judge(printed(Fault(paper_b=-7)), standard).verdict == "fail"


@pytest.mark.parametrize(("darker", "verdict"), [(1, "pass"), (0.9, "fail")])
def test_g7_grayscale_needs_no_model_and_no_aim(darker, verdict):
    tones = np.array([25.0, 50, 75, 100])
    greys = np.column_stack([tones, g7_magenta(tones), g7_magenta(tones), 0 * tones])
    cmyk = np.vstack([np.zeros(4), greys, np.outer(tones, [0, 0, 0, 1])])
    light = np.r_[
        1, g7_reflectance("CMY", tones, 0.05), g7_reflectance("K", tones, 0.025) * [darker, darker, darker, 1]
    ]
    sheet = sheet_of(cmyk, np.outer(0.88 * light, np.ones(36)))
    found = judge(sheet, Standard(Condition(), limits=load_limits("g7-grayscale")))
    assert found.verdict == verdict
    assert check_named(found, "G7 Grayscale: CMY maximum wΔL*").value == pytest.approx(0, abs=0.001)


def test_every_shipped_set_loads_names_its_source_and_claims_nothing():
    assert len(shipped_limits()) == 5
    for name in shipped_limits():
        limits = load_limits(name)
        found = judge(printed(), by_aim(name, tolerances=LOOSE))
        assert limits.source and found.findings.limit_set == limits.title
        assert not any(word in repr((limits, found)).lower() for word in ("certif", "conform"))


OWN = 'title = "House"\n[[limits]]\nname = "Paper"\nfigure = "deab"\npatches = "paper"\nlimit = 1\n'


@pytest.mark.parametrize(("extra", "verdict"), [("", "fail"), ("binding = false", "pass")])
def test_only_a_binding_limit_of_the_users_own_decides(tmp_path, extra, verdict):
    (tmp_path / "house.toml").write_text(OWN + extra, encoding="utf-8-sig")
    found = judge(printed(Fault(paper_b=-2)), by_aim(str(tmp_path / "house.toml")))
    assert (found.verdict, check_named(found, "House: Paper").result) == (verdict, "fail")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OWN + "bindng = false", "bindng"),
        (OWN.replace("limit = 1", "limit = nan"), "limit"),
        (OWN.replace("deab", "tvi"), "patches"),
        ('title = "x"\nlimits = []', "limits"),
        ("title = ", "not valid"),
        ("a = " + "[" * 50_000, "not valid"),
        ("#" * 200_000, "larger"),
    ],
    ids=range(7),
)
def test_a_bad_limit_set_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_limits(str(tmp_path / "bad.toml"))


@pytest.mark.parametrize(("name", "cause"), [("iso-9", "iso12647-7"), ("absent.toml", "cannot read")])
def test_an_unknown_limit_set_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        load_limits(name)


def test_a_models_distance_from_the_aim():
    assert distance_from_aim(ExactModel(), AIM).max_de00 < 0.05
    assert distance_from_aim(ExactModel(Fault(tvi={"C": 6})), AIM).mean_de00 > 1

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
from qcd.simulator.press import Fault
from tests.quality.support import STRIP, ExactModel, check_named, exact_standard, lab_only, position, printed, sheet_of

AIM = lab_only(printed(noise=0))
LOOSE = Tolerances(100, 100, 100, 1, 1, 100)


def by_aim(limits=None, aim=AIM, **settings):
    return Standard(Condition(**settings), aim=aim, limits=limits and load_limits(limits))


def test_with_no_model_a_sheet_is_judged_against_the_aim_and_says_so():
    good, bad = judge(printed(), by_aim()), judge(printed(Fault(tvi={"M": 12})), by_aim())
    assert (good.verdict, bad.verdict, good.findings.against, good.mean_rmse) == ("pass", "fail", "aim", None)
    assert "against the aim" in good.reasons[0]


def test_patches_that_the_aim_lacks_never_pass():
    partial = lab_only(printed(cmyk=STRIP[STRIP[:, 3] == 0], noise=0))
    found = judge(printed(), by_aim(aim=partial))
    assert found.verdict == "warn" and "The aim lacks" in found.reasons[0]
    assert (np.isnan(found.de00) == (STRIP[:, 3] > 0)).all()
    assert judge(printed(cmyk=STRIP[STRIP[:, 3] > 0]), by_aim(aim=partial)).verdict == "held"


def test_tones_rounded_to_eight_bits_still_find_the_aim():
    sheet = printed()
    assert judge(sheet_of((STRIP * 2.55).round() / 2.55, sheet.spectra), by_aim("iso12647-7")).verdict == "pass"


def test_a_binding_limit_fails_a_sheet_that_matches_its_baseline():
    heavy = Fault(tvi={"M": 6})
    found = judge(printed(heavy), exact_standard(heavy, AIM, load_limits("ISO 12647-2")))
    assert found.verdict == "fail" and found.mean_de00 < 0.5 < found.findings.from_aim.mean_de00
    assert [reason.split(" is ")[0][:-5] for reason in found.reasons] == ["ISO 12647-2: TVI from the curve"]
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
def test_g7_grayscale_on_an_ideal_grey_scale(darker, verdict):
    tones = np.array([25.0, 50, 75, 100])
    greys = np.column_stack([tones, g7_magenta(tones), g7_magenta(tones), 0 * tones])
    cmyk = np.vstack([np.zeros(4), greys, np.outer(tones, [0, 0, 0, 1])])
    light = np.r_[
        1, g7_reflectance("CMY", tones, 0.05), g7_reflectance("K", tones, 0.025) * [darker, darker, darker, 1]
    ]
    sheet = sheet_of(cmyk, np.outer(0.88 * light, np.ones(36)))
    found = judge(sheet, by_aim("g7-grayscale", lab_only(sheet)))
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

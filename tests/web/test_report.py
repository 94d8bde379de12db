import re
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from qcd.errors import InputError
from qcd.simulator.press import Fault
from qcd.store.selection import Selection
from qcd.web.report import run_report, sheet_report, write_period_report
from qcd.web.site import Site
from tests.operations.test_migrations import shop_of_0_1  # noqa: F401
from tests.queries.week import FIRST_DAY, SECOND_DAY, SOURCE
from tests.shop import MAGENTA, Shop
from tests.web.conftest import words
from tests.web.plant import JOB, SPOT


def report(shop, *arguments):
    return words(Path(shop.json("report", *arguments, "--output", shop.folder)["path"]).read_text("utf-8"))


def test_a_jobs_report_answers_a_complaint(week):
    text = report(week, "--job", 4711)
    assert "75 % within tolerance 8 production sheets 2 failed 1 held" in text
    assert "2 make-ready" in text
    assert "The OK sheet sheet 3," in text
    assert all(name in text for name in week.column("SELECT file_name FROM drift WHERE job = '4711'"))
    assert "4712" not in text and "reference" not in text
    assert re.search(r"Change in Worst Mean Over Magenta dot gain \+[789]", text)
    for stated in ("CIEDE2000", "Status T", "Mode M1", "qcd simulated press", "baseline 1; active 1", "Murray-Davies"):
        assert stated in text


def test_a_report_states_the_limits_of_the_time(week):
    week.configure(condition='density_status = "E"\ntolerances.mean_de00 = 3.5', source=SOURCE)
    week.json("ingest", week.export(name="4712_late.txt"))
    old, mixed = report(week, "--job", 4711), report(week, "--job", 4712)
    assert "Mean ΔE00 2 8 " in old and "Mean ΔE00 3.5" not in old and "Status T," in old
    assert "Mean ΔE00 2 5 " in mixed and "Mean ΔE00 3.5 1 0" in mixed and "Status E and T," in mixed


def test_the_default_is_the_last_week(week):
    text = report(week)
    # 10 of 13 is 76.92 %.
    assert "76.9 % within tolerance" in text
    assert f"{FIRST_DAY:%Y-%m-%d} 8 75 %" in text and "4712 5 80 %" in text
    assert "Sheet 17 (4712_pull16.txt) failed" in text


def test_a_sheets_report_has_each_limit_with_its_result(week):
    text = report(week, "--sheet", 17)
    assert re.search(r"Magenta dot gain change [\d.]+ 5 fail", text)
    assert "Lower magenta dot gain" in text and "baseline 1, active 1" in text


def test_scheduled_reports_keep_to_their_period_and_overwrite_nothing(week, database_of):
    folder, database = week.folder / "reports", database_of(week)
    paths = [
        write_period_report(week.config, database, since, since + timedelta(days=1), folder)
        for since in (SECOND_DAY, SECOND_DAY, FIRST_DAY + timedelta(days=1))
    ]
    assert sorted(folder.iterdir()) == sorted(set(paths)) and len(set(paths)) == 3
    assert "80 % within tolerance 5 production sheets" in words(paths[0].read_text("utf-8"))
    assert "No sheet was judged in this period" in words(paths[2].read_text("utf-8"))


def test_a_jobs_name_cannot_choose_the_folder(shop):
    shop.configure(source="job_pattern = 'job=(\\S+) '")
    shop.json("ingest", shop.export(instrument="job=../../up x"))
    assert Path(shop.json("report", "--job", "../../up", "--output", shop.folder)["path"]).parent == shop.folder


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--job", "9"], "no sheets of the job"),
        (["--sheet", 99], "no sheet 99"),
        (["--sheet", 1, "--job", 1], "combined"),
    ],
)
def test_a_report_on_nothing_is_refused(week, arguments, cause):
    with pytest.raises(InputError, match=cause):
        report(week, *arguments)
    assert not list(week.folder.glob("*.html"))


def test_the_customers_page_comes_first(plant, tmp_path):
    path = Path(plant.json("report", "--job", JOB, "--output", tmp_path)["path"])
    assert path.name == f"qcd-job-{JOB}.html"
    first, _, detail = words(path.read_text("utf-8")).partition("in detail")
    assert "partly within tolerance 83.3 % within tolerance 6 production sheets 1 failed" in first
    for stated in (
        "Aim house-standard-for-gloss-coated.txt",
        "signed by Anna Lindqvist",
        "The 68 % rule",
        SPOT,
        "Cyan",
    ):
        assert stated in first
    assert "The last pull" in detail and "Cyan keys" in detail


def test_any_filter_of_the_sheets_has_a_report(stored_week, client_of):
    client = client_of(stored_week)
    for chosen, listed in (("", "Failed"), ("?condition=coated", "Failed"), ("?verdict=held&job=4711", "Held")):
        (address,) = re.findall(r'href="(/report.*?)"', client.get(f"/sheets{chosen}").text)
        assert f"{listed} sheets Sheet" in words(client.get(address.replace("&amp;", "&")).text)


JOBS = ("alder", "birch", "cedar")
PULLS = st.sampled_from([None, None, MAGENTA, Fault(density={"C": 0.1}), Fault(density={"K": -0.3}), "M0", "reference"])


@settings(max_examples=4, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from(JOBS), PULLS), min_size=12, max_size=18), st.lists(PULLS, min_size=4, max_size=6)
)
def test_a_report_holds_its_own_job_alone_and_never_changes(tmp_path_factory, _trained_shop, database_of, pulls, later):
    shop = Shop(tmp_path_factory.mktemp("jobs")).copy_state(_trained_shop)
    shop.configure(source=SOURCE.replace("\\d+", "[a-z]+"))

    every_job = (*JOBS, "elder")

    def play(pulls):
        paths = []
        for job, pull in pulls:
            name = f"{job}_{'reference' if pull == 'reference' else 'pull'}{shop.count}.txt"
            paths.append(
                shop.export(pull if isinstance(pull, Fault) else None, name, mode="M0" if pull == "M0" else "M1")
            )
        shop.json("ingest", *paths)

    def reports():
        """All of each, with its embedded data, but for when it was made."""
        site = Site(shop.config, database_of(shop))
        made = {job: run_report(site, Selection(job=job)) for job in every_job}
        made |= {(job, sheet): sheet_report(site, sheet) for job, sheet in last_failures}
        return {key: re.sub("Made by qcd .*", "", report.page) for key, report in made.items()}

    # One job never comes in. The others do so at once, and have finished when their pulls stop.
    play([("elder", MAGENTA), *((job, None) for job in JOBS)])
    shop.json("sheets", "ok", 3, "--note", "as alder was")
    play([("alder", MAGENTA), *pulls])
    shop.json("models", "note", f"washed up after {' and '.join(JOBS)}")
    sheets = shop.query("SELECT sheet_id, job, verdict, role FROM drift")
    last_failures = {s["job"]: s["sheet_id"] for s in sheets if s["verdict"] == "fail" and s["job"]}.items()
    before = reports()
    for key, page in before.items():
        job = key if key in every_job else key[0]
        assert [name for name in every_job if name in page] == [job] and "_reference" not in page
        own = {sheet["sheet_id"] for sheet in sheets if sheet["job"] == job}
        assert set(map(int, re.findall(r"[Ss]heet (\d+)", page))) <= own
    for job, _ in last_failures:
        assert "None." not in before[job].partition("<h2>Alerts")[2]
    play([("dogwood", pull) for pull in (None, MAGENTA, *later, None, None, None)])
    shop.configure(source=SOURCE, condition="tolerances.tvi_change = 3")
    assert reports() == before


def test_a_sheet_moved_from_another_job_does_not_bring_that_jobs_name(shop, database_of):
    shop.name_jobs().pull("birch", None)
    shop.pull("alder", None, MAGENTA, None)
    for sheet_id in (3, 4):
        shop.json("sheets", "move", sheet_id, "--job", "birch")
    shop.json("sheets", "ok", 4)
    site = Site(shop.config, database_of(shop))
    whole, failures = (run_report(site, Selection(job="birch", verdict=verdict)) for verdict in (None, "fail"))
    for made in (whole, failures, sheet_report(site, 3)):
        assert "alder" not in made.page and "name withheld" in made.page
    assert "Sheet 3 (name withheld) failed" in whole.page and "birch_0000.txt" in whole.page


def test_each_sides_ok_sheet_is_named_with_its_own_signer(shop):
    shop.name_jobs()
    for side, who in (("front", "Zoe"), ("back", "Anna")):
        (receipt,) = shop.json("ingest", shop.export(name=f"4711_{side}.txt"))
        shop.json("sheets", "ok", receipt["sheet_id"], "--who", who)
    first, _, detail = report(shop, "--job", 4711).partition("in detail")
    assert "Sheet 1 for the front, signed by Zoe" in first and "Sheet 2 for the back, signed by Anna" in first
    assert "The OK sheet for the front sheet 1" in detail and "The OK sheet for the back sheet 2" in detail


def test_a_correction_to_a_later_job_changes_no_report(shop):
    shop.name_jobs().pull("alder", None, MAGENTA, MAGENTA)
    before = report(shop, "--job", "alder").partition("within tolerance")[2]
    shop.pull("birch", None, MAGENTA)
    shop.json("sheets", "void", 5, "--note", "waste")
    assert report(shop, "--job", "alder").partition("within tolerance")[2] == before


def test_a_sheet_that_passes_once_its_inks_are_declared_is_not_reported_as_failed(shop):
    shop.name_jobs().pull("4711", None, Fault(missing=("C", "M", "Y")))
    assert "txt) failed" in report(shop, "--job", 4711)
    shop.json("jobs", "inks", 4711, "K")
    assert "txt) failed" not in report(shop, "--job", 4711) + report(shop, "--sheet", 2)


def test_a_job_that_straddles_the_upgrade_says_how_many_pulls_its_ok_sheet_judged(shop_of_0_1):  # noqa: F811
    shop = shop_of_0_1
    shop.clock += timedelta(hours=1)
    shop.pull("4711", None, None)
    text = report(shop, "--job", 4711)
    assert "Of the 3 later pulls, only 2 were judged against it." in text and "Later pulls were" not in text
    shop.json("sheets", "ok", 2)
    assert "Later pulls were judged against it." in report(shop, "--job", 4711)

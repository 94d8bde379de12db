"""The dashboard in headless Chromium. The `page` fixture fails any test that leaves a console error."""

from urllib.parse import quote

import pytest

from qcd.simulator.press import Fault
from tests.shop import MAGENTA, wait_for
from tests.web.conftest import FREE_PORT
from tests.web.plant import COATED, JOB, PERFECTOR

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright").expect

MARKUP = "<img src=x onerror=alert(1)><b>'\"&amp;"
PHONE, WALL = {"width": 390, "height": 844}, {"width": 1920, "height": 1080}
# What is wrong with the layout: text that is too small, anything off the side, and a word split between lines.
LAYOUT_FAULTS = """() => {
  const faults = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (let text; (text = texts.nextNode()); ) {
    const holder = text.parentElement, range = new Range();
    if (!text.data.trim() || !holder.checkVisibility() || holder.closest(".unseen, option, title")) continue;
    if (parseFloat(getComputedStyle(holder).fontSize) < 12) faults.push(`small: ${text.data}`);
    for (const word of text.data.matchAll(/(?<!\\S)[A-Za-z]{3,14}(?!\\S)/g)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) faults.push(`split: ${word[0]}`);
    }
  }
  for (const part of document.querySelectorAll("main :is(button, .button, input, select, td, .ink > *, .badge)")) {
    const edge = (part.closest(".card") ?? document.body).getBoundingClientRect().right;
    if (part.checkVisibility() && part.getBoundingClientRect().right > edge + 1) faults.push(part.outerHTML);
  }
  return faults;
}"""


def measure(page, selector, of_box):
    """Found and measured in one step, since the page may replace its live part between two."""
    boxes = "[...document.querySelectorAll(selector)].map((each) => each.getBoundingClientRect())"
    return page.evaluate(f"selector => {boxes}.map((box) => {of_box})", selector)


def point_at(page, plot, trace, number):
    """Moves the pointer onto a plot's point, and gives its place."""
    point = plot.locator(".scatterlayer .trace").nth(trace).locator(".point").nth(number)
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*place)
    expect(plot.locator(".hovertext")).to_be_visible()
    return place


def test_the_press_view_follows_the_daemon_and_says_when_it_is_lost(shop, page):
    shop.configure(web=FREE_PORT)
    with shop.daemon():
        page.goto(wait_for(lambda: shop.json("status")["daemon"]["dashboard"]))
        expect(page.locator(".verdict")).to_contain_text("No sheet yet")
        shop.export()
        expect(page.locator(".word")).to_have_text("PASS")
        shop.export(MAGENTA)
        expect(page.locator(".verdict.fail .word")).to_have_text("FAIL")
        expect(page.locator(".advice")).to_contain_text("Lower magenta dot gain")
        expect(page.locator(".condition .alerts")).to_contain_text("failed")
        expect(page.locator(".sources .badge")).to_have_text("up")
        shop.exports.rename(shop.folder / "elsewhere")
        expect(page.locator(".verdict.none .word")).to_have_text("FAIL")
        expect(page.locator(".doubt")).to_contain_text("isis")
        expect(page.locator("#lost")).to_be_hidden()
        assert not page.faults
    expect(page.locator("#lost")).to_be_visible()
    page.close()
    assert all("ERR_" in fault for fault in page.faults)
    page.faults.clear()


def test_from_a_trend_to_a_sheet_to_a_patch(week, serve, page):
    page.goto(serve(week))
    page.get_by_role("link", name="Trends", exact=True).first.click()
    page.mouse.click(*point_at(page, page.locator(".plot").first, 0, 12))
    expect(page.locator("h1")).to_contain_text("Sheet 17")
    page.locator(".swatches a").nth(9).click()
    expect(page.locator("#patch h2")).to_contain_text("Patch 10 ")
    expect(page.locator("#patch .scatterlayer .trace")).to_have_count(2)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#patch h2")).to_contain_text("Patch 11 ")
    with page.expect_download() as raw:
        page.get_by_role("link", name="Raw file", exact=True).click()
    assert raw.value.suggested_filename == "4712_pull16.txt"


def test_dragging_across_a_trend_asks_for_that_period(week, serve, page):
    page.goto(f"{serve(week)}trends")
    x, y = point_at(page, page.locator(".plot").first, 0, 12)
    page.mouse.move(x - 200, y + 20)
    page.mouse.down()
    page.mouse.move(x + 20, y + 20, steps=4)
    page.mouse.up()
    expect(page.locator(".tile b").nth(1)).to_have_text("5")


def test_acknowledging_by_keyboard(week, serve, page):
    (alert_id,) = week.column("SELECT alert_id FROM alert_history WHERE kind = 'tolerance'")
    page.goto(f"{serve(week)}alerts")
    page.locator(f"#alert-{alert_id}").get_by_label("Your name").focus()
    page.keyboard.type("operator")
    page.keyboard.press("Tab")
    page.keyboard.type("washed the blanket")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("is acknowledged")
    expect(page.locator(f"#alert-{alert_id} .tag")).to_have_text("acknowledged")
    assert week.events("tolerance")[-1]["message"] == "Acknowledged by operator: washed the blanket"


def test_comparing_and_approving_a_model(week, serve, page):
    week.json("train", week.chart(Fault(tvi={"M": 3}), patches=150))
    page.goto(f"{serve(week)}models")
    page.get_by_role("button", name="Compare").click()
    assert float(page.locator("[data-ink=M] .gain span").first.inner_text()) == pytest.approx(3, abs=1.5)
    page.go_back()
    page.locator("#approve").get_by_label("Your name").fill("manager")
    page.get_by_label("Why").fill("new blankets")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#version-2")).to_contain_text("baseline")
    expect(page.locator("#version-2 [data-label='From baseline']")).to_have_text("0.00")
    assert week.column("SELECT version FROM model_versions WHERE is_baseline") == [2]
    assert week.column("SELECT who FROM model_history WHERE event = 'approved' AND version = 2") == ["manager"]


def test_a_password_is_asked_once_and_names_who_acted(week, serve, browser):
    week.configure(web='password = "secret"')
    with browser.new_context(http_credentials={"username": "operator", "password": "secret"}) as context:
        page = context.new_page()
        with page.expect_response(lambda answer: answer.url.endswith("/press/live") and answer.ok):
            page.goto(serve(week))
        page.locator("a.line").first.click()
        page.get_by_role("button", name="Acknowledge").first.click()
        expect(page.get_by_role("status")).to_be_visible()
    assert week.events()[-1]["message"] == "Acknowledged by operator"


def test_markup_stays_text_on_every_page_plot_and_report(shop, serve, page):
    shop.configure(source="job_pattern = '^DESCRIPTOR\\s+\"(.*)\"'")
    described = "<a href='x'>job<script>alert(1)</script>"
    ids = (MARKUP, *map(str, range(2, 73)))
    for number, fault in enumerate((None, MAGENTA)):
        reading = shop.reading(fault, ids=ids, instrument=MARKUP, header=f'DESCRIPTOR "{described}"')
        shop.write(reading, f"{MARKUP}{number}.txt")
    (shop.exports / f"{MARKUP}empty.txt").touch()
    shop.json("ingest", shop.exports)
    shop.json("models", "note", MARKUP)
    assert shop.column("SELECT DISTINCT job FROM drift") == [described]
    url = serve(shop)
    reports = [shop.folder / "job.html", shop.folder / "sheet.html"]
    shop.json("report", "--job", described, "--output", reports[0])
    shop.json("report", "--sheet", 2, "--output", reports[1])
    paths = ("", "sheets", "alerts", "files", "models", f"job?job={quote(described)}", "sheets/2?patch=1", "trends")
    for address in (*(report.as_uri() for report in reports), *(url + path for path in paths)):
        page.goto(address)
        assert MARKUP in page.locator("body").inner_text(), address
        assert page.locator("img[src=x], a[href=x], [onerror]").count() == 0, address
    plot = page.locator(".plot").first
    marks = plot.locator(".overplot .scatterlayer .trace").last.locator(".point")
    marks.last.hover(force=True)
    expect(plot.locator(".hovertext")).to_contain_text(MARKUP)


def test_every_page_fits_a_phone_and_a_desk(plant, serve, page):
    url = serve(plant)
    paths = ("", f"trends?condition={PERFECTOR}", "jobs", f"job?job={JOB}", "sheets", "sheets/11", "alerts", "files")
    for path in (*paths, f"models?condition={COATED}"):
        page.set_viewport_size(PHONE)
        page.goto(url + path)
        page.evaluate("window.Plotly && Promise.all(drawnPlots).then(() => null)")
        assert page.evaluate(LAYOUT_FAULTS) == [], path
        assert all(cell.bounding_box()["width"] > 300 for cell in page.locator("td.long-text").all()), path
        if not page.locator(".plot").count():
            page.set_viewport_size({"width": 1280, "height": 800})
            assert page.evaluate(LAYOUT_FAULTS) == [], path


def test_on_a_phone_the_targets_take_a_finger_and_the_model_buttons_are_in_reach(week, serve, page):
    week.json("train", week.chart(patches=150))
    page.set_viewport_size(PHONE)
    page.goto(url := serve(week))
    sizes = measure(page, ".condition a", "Math.min(box.width, box.height)")
    assert min(sizes) >= 32
    page.goto(f"{url}models")
    assert page.evaluate(LAYOUT_FAULTS) == []
    page.locator("form[action$=rollback]").get_by_label("Your name").fill("Bo")
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.locator("#version-1")).to_contain_text("active")
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)


def test_a_swipe_on_a_plot_scrolls_and_a_tap_opens_the_sheet(stored_week, serve, browser):
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        page.goto(address := f"{serve(stored_week)}trends")
        x, y = point_at(page, page.locator(".plot").first, 0, 12)
        touch, before = context.new_cdp_session(page), page.evaluate("scrollY")
        for kind, rise in (("touchStart", 0), ("touchMove", 40), ("touchMove", 120), ("touchEnd", None)):
            points = [] if rise is None else [{"x": x, "y": y - rise}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        wait_for(lambda: page.evaluate("scrollY") > before)
        assert page.url == address
        page.reload()
        page.touchscreen.tap(*point_at(page, page.locator(".plot").first, 0, 12))
        expect(page.locator("h1")).to_contain_text("Sheet 17")


def test_a_wall_screen_shows_every_alert_under_a_banner(plant, serve, page):
    page.set_viewport_size(WALL)
    page.goto(serve(plant))
    expect(page.locator(".banner:visible")).to_contain_text("The daemon is not running")
    assert page.evaluate(LAYOUT_FAULTS) == []
    bottoms = measure(page, "a.line, svg.keys", "box.bottom")
    assert len(bottoms) > 19 and max(bottoms) <= WALL["height"]


def test_an_old_job_is_found_and_stays_chosen(week, serve, page):
    long_ago = "date(measured_at, '-999 days') || substr(measured_at, 11)"
    week.query(f"UPDATE sheets SET measured_at = {long_ago} WHERE job = '4711'")
    page.goto(f"{serve(week)}trends")
    page.get_by_label("Job").fill("4711")
    page.keyboard.press("Enter")
    expect(page.locator(".tile b").nth(1)).to_have_text("8")
    page.get_by_role("link", name="8 hours").click()
    page.get_by_role("link", name="Show all").click()
    expect(page.locator(".tile b").nth(1)).to_have_text("8")


def test_enter_silences_where_a_silence_is_chosen_and_it_can_be_lifted(week, serve, page):
    (alert_id,) = week.column("SELECT alert_id FROM alert_history WHERE kind = 'tolerance'")
    page.goto(f"{serve(week)}alerts")
    card = page.locator(f"#alert-{alert_id}")
    card.get_by_label("Your name").fill("Bo")
    card.get_by_label("Silence").select_option("8h")
    expect(card.get_by_role("button")).to_have_text("Silence", use_inner_text=True)
    card.get_by_label("Note").press("Enter")
    expect(card.locator(".tag")).to_have_text("silenced")
    card.get_by_label("Your name").fill("Bo")
    card.get_by_role("button", name="Lift the silence").click()
    expect(page.get_by_role("status")).to_contain_text("no longer silenced")
    assert week.column("SELECT silenced_until FROM alert_history WHERE alert_id = ?", alert_id) == [None]


def test_alerts_refresh_and_keep_a_note_though_its_alert_resolves(week, serve, page):
    (alert_id,) = week.column("SELECT alert_id FROM alert_history WHERE kind = 'tolerance'")
    page.goto(f"{serve(week)}alerts")
    page.locator(f"#answer-{alert_id}").get_by_label("Your name").fill("Bo")
    page.locator(f"#answer-{alert_id}").get_by_label("Note").fill("washed the")
    week.json("ingest", week.export(name="4712_a.txt"))
    expect(page.locator(f"#alert-{alert_id} .message")).to_contain_text("4712_a.txt")
    week.json("ingest", *(week.export(name=f"4712_b{n}.txt") for n in range(4)))
    expect(page.locator(f"tr#alert-{alert_id}")).to_be_visible()
    page.keyboard.type(" blanket\n")
    expect(page.get_by_role("status")).to_contain_text("Your note is kept")
    expect(page.locator(f"tr#alert-{alert_id}")).to_contain_text("washed the blanket")


def test_waiting_sheets_become_the_baseline_in_one_action(empty_shop, serve, page):
    empty_shop.ingest(None, None, Fault(density={"C": 0.4}))
    page.goto(serve(empty_shop))
    expect(page.locator(".first-baseline li").nth(2)).to_contain_text("differs")
    page.get_by_label("Your name").fill("Bo")
    page.get_by_label("pull-0001.txt").uncheck()
    empty_shop.ingest(None)
    expect(page.get_by_label("pull-0004.txt")).to_be_checked()
    page.get_by_role("button", name="Make these the baseline").click()
    expect(page.locator(".word")).to_have_text("PASS")
    (trained_on,) = empty_shop.column("SELECT trained_on FROM model_versions WHERE is_baseline")
    assert "0002" in trained_on and "0001" not in trained_on and "0003" not in trained_on


def test_marking_a_failed_sheet_in_place_of_a_signed_one_asks_first(week, serve, page):
    page.goto(f"{serve(week)}sheets/10")
    page.locator("#ok").get_by_label("Your name").fill("manager")
    page.get_by_role("button", name="Mark as the OK sheet").click()
    expect(page.locator(".question")).to_contain_text("This sheet failed")
    expect(page.locator(".question")).to_contain_text("replace sheet 3")
    assert week.column("SELECT ok_sheet_id FROM job_history WHERE job = '4711'") == [3]
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_role("status")).to_contain_text("Sheet 10 is the OK sheet of 4711, in place of sheet 3.")
    assert week.column("SELECT ok_marked_by FROM job_history WHERE job = '4711'") == ["manager"]


def test_a_report_draws_its_plots_from_one_file_and_prints(week, page):
    week.json("report", "--job", 4711, "--output", week.folder / "job.html")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((week.folder / "job.html").as_uri())
    expect(page.locator(".plot .cartesianlayer")).to_have_count(11)
    assert asked == [(week.folder / "job.html").as_uri()]
    assert 3 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 5

import html
import re
import secrets
import shutil
from contextlib import ExitStack

import pytest

from qcd.store.opening import open_database
from qcd.web.app import create_app
from qcd.web.server import Dashboard
from tests.queries.week import stored_week, week  # noqa: F401
from tests.web.plant import build_plant

FREE_PORT = 'listen = "127.0.0.1:0"'


def words(markup):
    """What a person reads on a page."""
    shown = re.sub(r"<(script|style)>.*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", shown)).split())


@pytest.fixture(scope="package")
def plant(tmp_path_factory):
    """Shared, so no test may change it."""
    return build_plant(tmp_path_factory.mktemp("plant"))


@pytest.fixture
def closing():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def database_of(closing):
    def opened(shop):
        database = open_database(shop.state)
        closing.callback(database.close)
        return database

    return opened


@pytest.fixture
def client_of(database_of):
    """A client with no browser and no socket."""
    return lambda shop: create_app(shop.config, database_of(shop), secrets.token_urlsafe()).test_client()


@pytest.fixture
def serve(closing, database_of):
    """Starts the dashboard alone on a free port, and gives its URL."""

    def started(shop):
        config = shop.config
        dashboard = Dashboard(config.with_changes(web=config.web.with_changes(listen="127.0.0.1:0")), database_of(shop))
        closing.callback(dashboard.stop)
        return dashboard.start()

    return started


@pytest.fixture
def submit():
    """Posts a form as a page of the dashboard would."""

    def submitted(client, path, auth=None, **fields):
        token = re.search(r'name="token" value="(.+?)"', client.get("/jobs", auth=auth).text)[1]
        return client.post(path, data={"token": token, "who": "Bo", **fields}, auth=auth)

    return submitted


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("the browser tests need chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=30_000)
        browser = driver.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A test fails if the page logs an error, opens a dialog or asks for anything from another host."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.faults = faults = []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = ("http://127.0.0.1:", "file:", "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield page
    assert not faults

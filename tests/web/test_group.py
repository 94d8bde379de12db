"""The group's page, on a real PostgreSQL."""

from tests.hub.conftest import hub_url, new_station, server  # noqa: F401
from tests.shop import MAGENTA
from tests.web.conftest import words


def test_the_group_page_compares_stations_and_shows_a_silent_one(new_station, client_of):  # noqa: F811
    leeds, york = new_station("leeds"), new_station("york")
    leeds.pull("4711", None, None, None, MAGENTA)
    leeds.sync()
    text = words(client_of(york).get("/group?since=2024-01-01").text)
    assert "leeds reporting" in text and "75 %" in text and "M dot gain +" in text
    assert "york silent never seen" in text
    york.url = york.url.replace("york", "nobody")
    york.configure()
    client = client_of(york)
    assert [client.get(path).status_code for path in ("/group", "/")] == [503, 200]

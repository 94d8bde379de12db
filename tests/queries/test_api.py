import pandas as pd
import pytest

from qcd.api import InputError, Store
from tests.queries.week import SECOND_DAY


def test_frames_agree_with_the_views(week):
    with Store(week.config_path) as store:
        sheets = store.drift(since=SECOND_DAY)
        assert sheets["sheet_id"].tolist() == [13, 14, 15, 16, 17]
        assert sheets["measured_at"].iloc[0] == SECOND_DAY + pd.Timedelta(minutes=1)
        patches = store.patches(sheets["sheet_id"].iloc[-1])
        assert patches["de00"].mean() == pytest.approx(sheets["mean_de00"].iloc[-1], abs=1e-4)
        assert store.summary("job")["within_tolerance"].tolist() == [0.75, 0.8]
        assert store.alerts("coated")["alert_id"].tolist() == week.column(
            "SELECT alert_id FROM alert_history ORDER BY 1"
        )
        assert store.models()["is_baseline"].tolist() == [True]
        assert store.query("SELECT count(*) AS n FROM drift WHERE job = :job", {"job": "4711"})["n"].item() == 11


def test_an_empty_frame_keeps_its_columns_and_times(week):
    with Store(week.state) as store:
        sheets = store.drift(job="none")
    assert sheets.empty and "m_tvi" in sheets
    assert str(sheets["measured_at"].dt.tz) == "UTC"


def test_bad_input_is_refused_and_the_store_still_works(week):
    with pytest.raises(InputError, match=r"no qcd\.db"):
        Store(week.exports)
    with Store(week.state / "qcd.db") as store:
        for bad in (
            lambda: store.query("DELETE FROM alerts"),
            lambda: store.drift(verdict="failed"),
            lambda: store.drift(condition="coatd"),
            lambda: store.summary("week"),
        ):
            with pytest.raises(InputError):
                bad()
        assert len(store.drift(condition="coated")) == 17

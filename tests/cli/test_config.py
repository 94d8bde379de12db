import re
from pathlib import Path

import platformdirs
import pytest

from qcd.config import Tolerances, loading
from qcd.config.loading import find_config, load_config
from qcd.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"
SOURCE = '[conditions.coated]\n[sources.isis]\ndriver = "folder"\npath = "exports"\n'


def load(folder, text):
    (folder / "qcd.toml").write_text(text, encoding="utf-8")
    return load_config(folder / "qcd.toml")


def test_the_example_loads_with_the_defaults_and_with_every_line_in_use(tmp_path):
    config = load_config(EXAMPLE)
    assert config.conditions["coated"].tolerances == Tolerances()
    assert config.sources["isis"].path == EXAMPLE.parent / "exports"
    everything = load(tmp_path, re.sub(r"(?m)^# (\[|\w+ = )", r"\1", EXAMPLE.read_text(encoding="utf-8")))
    assert everything.sources["bench"].protocol == "cgats"
    assert everything.heartbeat.url.file == tmp_path / "heartbeat.url"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('stat_dir = "x"', "stat_dir.*'state_dir'"),
        ("[conditions.a.tolerances]\nmean_de = 2", "conditions.a.tolerances.mean_de.*'mean_de00'"),
        ("[conditions.a.tolerances]\nmean_de00 = -1", "conditions.a.tolerances.mean_de00"),
        ("[conditions.a.tolerances]\nmean_de00 = nan", "conditions.a.tolerances.mean_de00"),
        ('[conditions.a.tolerances]\nmean_de00 = "2"', "conditions.a.tolerances.mean_de00"),
        ('[conditions.a]\nmode = "m1"', "conditions.a.mode.*'M1'"),
        ('[conditions."../a"]', "may hold only"),
        ("conditions = 3", "conditions"),
        ('[conditions]\nmode = "M1"', "conditions.mode must be a table"),
        (SOURCE, "sources.isis.condition is missing"),
        (SOURCE + 'condition = "coted"', "sources.isis.condition.*'coated'"),
        (SOURCE.replace("folder", "foldr") + 'condition = "coated"', "sources.isis.driver.*'folder'"),
        (SOURCE + 'condition = "coated"\ntimezone = "Europe/Berln"', "timezone.*'Europe/Berlin'"),
        (SOURCE + 'condition = "coated"\njob_pattern = "("', "job_pattern"),
        (SOURCE + '[[sources.isis.routes]]\ncondition = "coated"\nnam = "a"', r"routes\[0\].nam.*'name'"),
        (SOURCE + 'condition = "coated"\njob_pattern = "a{99999999999999}"', "job_pattern"),
        ('state_dir = "a\\u0000b"', "state_dir is not a path"),
        ("[channels.mail]", "channels.mail.url is missing"),
        ("[web\n", "line 1"),
        ('[hub]\nurl = "postgresql://hub/qcd"', "hub.station is missing"),
        ('[hub]\nurl = "postgresql://hub/qcd"\nstation = ""', "hub.station: the name"),
    ],
)
def test_a_mistake_names_its_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_secrets_come_from_the_environment_or_a_file_and_are_never_shown(tmp_path, monkeypatch):
    (tmp_path / "url").write_text("from-file\n")
    monkeypatch.setenv("URL", "from-env")
    urls = {"a": '"in-place"', "b": '{ env = "URL" }', "c": '{ file = "url" }'}
    config = load(tmp_path, "".join(f"[channels.{name}]\nurl = {url}\n" for name, url in urls.items()))
    assert [channel.url.reveal() for channel in config.channels.values()] == ["in-place", "from-env", "from-file"]
    assert "in-place" not in repr(config)


def test_a_secret_that_powershell_saved_as_utf_16_names_the_cause(tmp_path):
    (tmp_path / "url").write_text("from-file\n", encoding="utf-16")
    with pytest.raises(InputError, match="url is not UTF-8 text"):
        load(tmp_path, '[channels.a]\nurl = { file = "url" }').channels["a"].url.reveal()


def test_the_order_in_which_a_configuration_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("QCD_CONFIG", raising=False)
    (tmp_path / "qcd.toml").touch()
    assert find_config(None) == Path("qcd.toml")
    monkeypatch.setenv("QCD_CONFIG", "env.toml")
    assert (find_config(None), find_config(Path("given.toml"))) == (Path("env.toml"), Path("given.toml"))


def test_the_machines_configuration_is_found_before_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("QCD_CONFIG", raising=False)
    monkeypatch.setattr(loading, "SYSTEM_CONFIG", tmp_path / "etc" / "config.toml")
    for kind in ("site", "user"):
        monkeypatch.setattr(platformdirs.PlatformDirs, f"{kind}_config_path", tmp_path / kind)
    for folder in ("user", "site", "etc"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "config.toml").touch()
        assert find_config(None) == tmp_path / folder / "config.toml"


@pytest.mark.parametrize(
    "pasted", [r"C:\Users\press", r"D:\temp\new", r"D:\exports", r"\\nas\qc", r"\\nas\\qc", "D:\\", r"E:\backup"]
)
@pytest.mark.parametrize("line_end", ["", "\n"])
def test_a_windows_path_in_double_quotes_is_explained_and_the_advice_works(tmp_path, pasted, line_end):
    with pytest.raises(InputError, match=r"(line 2|state_dir).*in single quotes"):
        load(tmp_path, f'# Press 1\nstate_dir = "{pasted}"{line_end}')
    for written in (f"'{pasted}'", f"'\"{pasted}\"'"):
        assert load(tmp_path, f"state_dir = {written}").state_dir == tmp_path / pasted


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "qcd.toml").write_text("[conditions.couché]", encoding=encoding)
    with pytest.raises(InputError, match="save it again, with UTF-8"):
        load_config(tmp_path / "qcd.toml")

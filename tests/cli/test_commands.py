import os
import re
import subprocess
import sys

import click
import pytest

from qcd.cli import qcd
from qcd.config.loading import load_config
from qcd.errors import InputError
from tests.shop import MAGENTA, QCD
from tests.test_docs import commands


@pytest.mark.parametrize(
    "arguments",
    [
        ["nonsense"],
        ["check"],
        ["check", "absent.txt"],
        ["ingest", "absent"],
        ["predict", "10,20,30"],
        ["predict", "10,20,30,nan"],
        ["predict", "0,0,0,0", "--condition", "absent"],
        ["predict", "0,0,0,0", "--output", "absent/out.txt"],
        ["sheets", "show", "99"],
        ["alerts", "silence", "1", "--until", "soon"],
        ["models", "promote", "9"],
        ["init"],
    ],
    ids=" ".join,
)
def test_bad_usage_is_one_line_and_exit_2(shop, arguments):
    result = shop.run(*arguments, cwd=shop.folder)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)


def test_all_help_is_in_whole_sentences_that_fit_a_terminal():
    for name, command in [*commands(), *((name, qcd.get_command(None, name)) for name in qcd.list_commands(None))]:
        assert not command.get_short_help_str(60).endswith("..."), name
        for option in (parameter for parameter in command.params if isinstance(parameter, click.Option)):
            assert re.fullmatch(r"[A-Z].*\.", option.help or ""), (name, option.name)


def test_a_prediction_never_overwrites_the_file_that_it_is_made_from(shop):
    measured = (path := shop.export()).read_bytes()
    with pytest.raises(InputError, match="would overwrite"):
        shop.invoke("predict", "--layout", path, "--output", path)
    assert path.read_bytes() == measured


def test_a_jobs_figures_all_have_two_decimals(shop):
    shop.name_jobs().pull("4711", None, None, MAGENTA)
    shop.query("UPDATE judgements SET mean_de00 = 0.0512 WHERE id < 3")
    assert set(map(len, re.findall(r"\.(\d+)", shop.invoke("jobs", "show", "4711").stdout))) == {2}


def test_status_tells_of_a_held_sheet_until_it_is_dismissed(shop):
    shop.json("ingest", shop.export(mode="M0"))
    assert "1 sheet is held" in shop.invoke("status").stdout and shop.json("status")["held_sheets"] == 1
    shop.json("sheets", "dismiss", 1)
    assert "is held" not in shop.invoke("status").stdout and shop.json("status")["held_sheets"] == 0


def test_init_writes_a_configuration_that_works(tmp_path):
    assert subprocess.run([*QCD, "init"], cwd=tmp_path, capture_output=True).returncode == 0
    assert load_config(tmp_path / "qcd.toml").sources["isis"].path.is_dir()
    status = subprocess.run([*QCD, "status"], cwd=tmp_path, capture_output=True, text=True)
    assert status.returncode == 3 and "no model yet" in status.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such name")
def test_a_file_name_cannot_steer_the_terminal(shop):
    shop.json("ingest", shop.export(name="a\x1b[2J\nb.txt"))
    shown = shop.run("sheets").stdout
    assert "a\\x1b[2J\\nb.txt" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "sqlalchemy"}),
        (["status"], {"numpy", "alembic"}),
        (["alerts"], {"numpy", "alembic"}),
        (["predict", "1,2,3,4"], {"sklearn", "xgboost", "alembic"}),
    ],
)
def test_commands_import_only_what_they_need(shop, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "qcd", "--config", shop.config_path, *arguments]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported and not unwanted & imported


@pytest.mark.parametrize(("words", "offered"), [("qcd ret", "retrain"), ("qcd alerts ack", "acknowledge")])
def test_shell_completion(words, offered):
    asked = {"_QCD_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert subprocess.run(QCD, env=os.environ | asked, capture_output=True, text=True).stdout == f"plain,{offered}\n"

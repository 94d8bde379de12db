import os
import subprocess
import sys

import pytest

from qcd.config.loading import load_config
from tests.shop import QCD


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

import os
import subprocess
import sys
from pathlib import Path

import pytest

from qcd.host import console
from tests.shop import QCD, wait_for


def check_after(shop, prelude, **options):
    """`qcd check` on a good sheet, in a process that has first run the prelude."""
    command = [sys.executable, "-c", f"import sys, qcd.cli\n{prelude}\nqcd.cli.main()"]
    command += ["--config", shop.config_path, "check", shop.export()]
    return subprocess.run(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


@pytest.mark.parametrize(("encoding", "shown"), [(None, "ΔE00".encode()), ("cp1252", rb"\u0394E00")])
def test_redirected_output_never_fails_a_good_sheet(shop, encoding, shown):
    environment = os.environ | ({"PYTHONIOENCODING": encoding} if encoding else {})
    result = check_after(shop, "", env=environment)
    assert result.returncode == 0 and shown in result.stdout


@pytest.mark.parametrize("crash", ["1 / 0", "sys.exit(1)", "sys.exit('gave up')", "raise MemoryError"])
def test_a_crash_has_no_verdicts_code(empty_shop, crash):
    prelude = f"import qcd.cli.options\ndef crash(): {crash}\nqcd.cli.options.read_config = crash"
    result = check_after(empty_shop, prelude)
    assert result.returncode == 70 and b"Traceback" in result.stderr


def test_a_reader_that_has_gone_is_no_verdict(shop):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        result = check_after(shop, "", stdout=closed)
    assert result.returncode not in (0, 1, 3, 70) and b"Traceback" not in result.stderr


def run_with_no_window(shop):
    arguments = ["--config", shop.config_path, "run"]
    if sys.platform == "win32":
        pythonw = Path(sys.executable).with_name("pythonw.exe")
        return subprocess.Popen([pythonw, *QCD[1:], *arguments], creationflags=subprocess.DETACHED_PROCESS)
    as_pythonw = "import sys, qcd.cli; sys.stdout = sys.stderr = sys.__stdout__ = sys.__stderr__ = None; qcd.cli.main()"
    return subprocess.Popen([sys.executable, "-c", as_pythonw, *arguments])


def test_with_no_window_the_daemon_runs_logs_to_a_file_and_reloads(shop):
    assert shop.invoke("reload").exit_code == 3
    with run_with_no_window(shop) as daemon:
        try:
            log = shop.state / "qcd.log"
            wait_for(lambda: daemon.poll() is not None or (log.exists() and b"ready" in log.read_bytes()))
            shop.export()
            assert shop.wait_for_sheets(1)[0]["verdict"] == "pass"

            shop.configure('[channels.mail]\nurl = "nonsense"')
            refused = shop.run("reload")
            assert refused.returncode == 2 and "keeping the old configuration: channels.mail.url" in refused.stderr

            shop.configure(condition="tolerances = { mean_de00 = 0.01 }")
            assert shop.invoke("reload").exit_code == 0
            shop.export()
            assert shop.wait_for_sheets(2)[1]["verdict"] == "fail"
        finally:
            daemon.terminate()


def test_with_no_window_a_bad_configuration_is_explained_beside_it(empty_shop):
    empty_shop.configure("[alerts]\nremind_hour = 1")
    assert run_with_no_window(empty_shop).wait(120) == 2
    assert "remind_hours" in (empty_shop.folder / "qcd.log").read_text(encoding="utf-8")


def test_windows_arguments_get_wildcards_and_no_other_expansion(tmp_path, monkeypatch):
    for name in ("[7] b.txt", "[7] a.txt", "7 c.txt"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    kept = ["select * from drift where job like '%PATH%'", "$PATH", "none*.txt", "~"]
    monkeypatch.setattr(sys, "argv", ["qcd", "[7]*.txt", *kept])
    monkeypatch.setattr(sys, "platform", "win32")
    assert console.arguments() == ["[7] a.txt", "[7] b.txt", *kept]


def test_powershell_takes_each_word_as_text():
    words = [r"C:\Program Files\qcd.exe", "--config", r"C:\qcd\a.toml", "Bob's $job; ‘x’", ""]
    assert console.powershell_line(words) == (
        r"& 'C:\Program Files\qcd.exe' --config C:\qcd\a.toml 'Bob''s $job; ‘‘x’’' ''"
    )

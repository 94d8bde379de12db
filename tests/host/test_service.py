import os
import plistlib
import re
import sys
from pathlib import Path

import psutil
import pytest

from qcd.errors import InputError
from qcd.host import presence
from tests.shop import wait_for

NAME = "qcd-test"


@pytest.mark.skipif(sys.platform == "win32", reason="this is Windows")
def test_other_systems_are_pointed_to_their_own_way(empty_shop):
    with pytest.raises(InputError, match="qcd systemd"):
        empty_shop.invoke("service", "install")


def test_the_launchd_file_in_the_manual_runs_the_daemon():
    page = (Path(__file__).parents[2] / "docs" / "windows.md").read_text(encoding="utf-8")
    job = plistlib.loads(re.search(r"```xml\n(.*?)```", page, re.DOTALL)[1].encode())
    assert "run" in job["ProgramArguments"] and job["KeepAlive"]


@pytest.mark.skipif("QCD_TEST_SERVICE" not in os.environ, reason="it installs a Windows service: .ci/wine runs it")
def test_a_windows_services_life(shop):
    import win32service
    import win32serviceutil

    def state():
        return win32serviceutil.QueryServiceStatus(NAME)[1]

    def pid_once_ready():
        wait_for(shop.listening, 180)
        return wait_for(lambda: presence.look(shop.state).pid)

    installed = shop.json("service", "install", "--name", NAME)
    try:
        assert "mapped drive letters" in installed["warnings"][0]
        with pytest.raises(InputError, match="installed already"):
            shop.invoke("service", "install", "--name", NAME)
        settings = psutil.win_service_get(NAME)
        assert (settings.start_type(), settings.username()) == ("automatic", rf"NT SERVICE\{NAME}")
        pid = pid_once_ready()
        shop.export()
        assert shop.wait_for_sheets(1)[0]["verdict"] == "pass"
        assert shop.invoke("reload").exit_code == 0

        # Not a kill, which Wine's service manager never notices.
        win32serviceutil.StopService(NAME)
        wait_for(lambda: state() == win32service.SERVICE_STOPPED)
        shop.export()
        win32serviceutil.StartService(NAME)
        assert pid_once_ready() != pid
        shop.wait_for_sheets(2)
    finally:
        shop.invoke("service", "uninstall", "--name", NAME)
    assert presence.look(shop.state) is None
    assert Path(installed["log"]).read_text(encoding="utf-8").endswith("INFO stopped\n")
    with pytest.raises(InputError, match="not installed"):
        shop.invoke("service", "uninstall", "--name", NAME)

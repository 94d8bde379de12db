import re
import shutil
import subprocess

import pytest

from qcd.errors import InputError
from tests.shop import Shop

EVERYTHING = """
[sources.bench]
driver = "serial"
port = "/dev/serial/by-id/usb-bench"
condition = "coated"
[sources.second]
driver = "folder"
path = "/home/press/100% $PRESS exports"
archive = "/mnt/share/done"
condition = "coated"
[backup]
folder = "/mnt/share/backups"
[reports]
folder = "reports"
"""


def settings(unit, key):
    return re.findall(rf"^{key}=(.*)$", unit, re.MULTILINE)


def test_the_unit_opens_just_what_this_installation_uses(empty_shop):
    shop = empty_shop
    shop.configure(EVERYTHING)
    shop.folder.chmod(0o700)
    written = shop.json("systemd")
    unit, commands = written["unit"], written["commands"]
    assert set(settings(unit, "ReadWritePaths")) - {"/tmp"} == {
        str(shop.state),
        "-/mnt/share/backups",
        f"-{shop.folder}/reports",
        "-/mnt/share/done",
        '"-/home/press/100%% $PRESS exports"',
    }
    assert settings(unit, "ProtectHome") == ["read-only"]
    assert settings(unit, "EnvironmentFile") == [f"-{shop.folder}/qcd.env"]
    assert not any(settings(unit, key) for key in ("PrivateDevices", "DevicePolicy", "ProtectClock"))
    assert f"install -d -o qcd -g qcd -m 2770 {shop.state}" in commands
    assert f"setfacl -m u:qcd:x {shop.folder}" in commands
    assert not shop.state.exists()

    shop.config_path.write_text('state_dir = "/var/lib/qcd"')
    unit = shop.invoke("systemd").stdout
    assert (settings(unit, "StateDirectory"), settings(unit, "StateDirectoryMode")) == (["qcd"], ["2770"])


@pytest.mark.parametrize("state", ["/", "/var/lib", "/home/press", "state\\nExecStartPre=/bin/true", 'a\\"b'])
def test_a_state_folder_that_the_unit_cannot_have_is_refused(empty_shop, state):
    empty_shop.config_path.write_text(f'state_dir = "{state}"')
    with pytest.raises(InputError, match=r"one of its own|cannot name|was read as"):
        empty_shop.invoke("systemd")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
def test_systemd_accepts_the_unit_and_rates_it_well(tmp_path):
    shop, unit = Shop(tmp_path / "50% of a $shop"), tmp_path / "qcd.service"
    shop.configure(EVERYTHING)
    shop.invoke("systemd", "--output", unit)
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and "qcd.service" not in verified.stderr
    rated = subprocess.run(["systemd-analyze", "security", "--offline=true", unit], capture_output=True, text=True)
    assert float(re.search(r"exposure level for qcd.service: ([\d.]+)", rated.stdout)[1]) <= 3.0

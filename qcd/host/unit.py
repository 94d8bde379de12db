"""A hardened systemd unit for this installation, and the commands that prepare the machine for it."""

import grp
import pwd
import re
import shlex
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from qcd.config import DATABASE_NAME, Config
from qcd.errors import InputError
from qcd.host.needs import Needs

SECRETS_NAME = "qcd.env"

_HOMES = ("/home", "/root", "/run/user")
_TEMPORARY = ("/tmp", "/var/tmp")
_STATE_ROOT = Path("/var/lib")

_UNIT = """\
# Written by `qcd systemd`. Write it again after moving qcd or a folder that it uses.
[Unit]
Description=qcd print quality control
Wants=network-online.target
After=network-online.target remote-fs.target time-sync.target
RequiresMountsFor={mounts}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command}
ExecReload=/bin/kill -HUP $MAINPID
EnvironmentFile=-{secrets}
SyslogIdentifier=qcd
# qcd gives each line of its log a level. A line without one is the error that ended it.
SyslogLevel=err
# Time for a backup and a migration.
TimeoutStartSec=30min
WatchdogSec=120
# The daemon ends its own training process.
KillMode=mixed
Restart=always
RestartSec=10
# Bad configuration, which no restart would mend.
RestartPreventExitStatus=2

User={user}
Group={group}
UMask=0007
{access}
ProtectSystem=strict
NoNewPrivileges=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RemoveIPC=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallFilter=~@privileged
SystemCallErrorNumber=EPERM
# PrivateDevices, DevicePolicy and ProtectClock are left out: each can hide a serial adapter that is plugged in later.

[Install]
WantedBy=multi-user.target
"""


class Installation:
    def __init__(self, config: Config, config_path: Path, user: str, group: str) -> None:
        for name in (user, group):
            if not re.fullmatch(r"[A-Za-z_][\w.-]{0,30}", name, re.ASCII):
                raise InputError(f"{name!r} cannot be the name of a user or group")
        self._config, self._config_path, self._user, self._group = config, config_path.absolute(), user, group
        self.secrets = self._config_path.with_name(SECRETS_NAME)
        self._needs = Needs(config, self._config_path)
        self._state = self._needs.state
        own_home = Path("/home", self._state.name)
        self._needs.check_state_is_apart([own_home, *map(Path, ("/etc", "/var/lib", *_HOMES, *_TEMPORARY))])

    def unit(self) -> str:
        command = [sys.executable, "-P", "-m", "qcd", "--config", str(self._config_path), "run"]
        return _UNIT.format(
            mounts=_quoted(self._state),
            # Only arguments, and not the program, have their variables expanded.
            command=" ".join([_quoted(command[0]), *(_quoted(word.replace("$", "$$")) for word in command[1:])]),
            secrets=_literal(self.secrets),
            user=self._user,
            group=self._group,
            access="\n".join(self._access()),
        )

    def _access(self) -> Iterator[str]:
        if groups := self._serial_groups():
            yield f"SupplementaryGroups={' '.join(groups)}"
        if self._state.parent == _STATE_ROOT and re.fullmatch(r"[\w.-]+", self._state.name):
            yield f"StateDirectory={self._state.name}"
            yield "StateDirectoryMode=2770"
        else:
            yield f"ReadWritePaths={_quoted(self._state)}"
        # With a minus, a share that is away does not stop the start.
        yield from (f"ReadWritePaths={_quoted(f'-{folder}')}" for folder in self._needs.written)
        # Before archiving another user's export, qcd asks whether it is still being written, which takes a lease.
        capability = "CAP_LEASE" if any(source.archive for source in self._config.sources.values()) else ""
        yield from (f"CapabilityBoundingSet={capability}", f"AmbientCapabilities={capability}")
        yield f"ProtectHome={'read-only' if self._uses(_HOMES) else 'yes'}"
        yield "ReadWritePaths=/tmp" if self._uses(_TEMPORARY) else "PrivateTmp=yes"

    def _uses(self, roots: Iterable[str]) -> bool:
        """Whether any needed path is under these, as written or with its links followed."""
        paths = [*self._needs.used, Path(sys.executable), self._config_path]
        return any(path.is_relative_to(root) for root in roots for path in paths)

    def _serial_groups(self) -> list[str]:
        """The ports' groups are given even with no serial source, so that adding one takes only a reload."""
        wanted = {"dialout", "uucp"} & {group.gr_name for group in grp.getgrall()}
        groups = {min(wanted)} if wanted else set()
        for source in self._config.sources.values():
            with suppress(OSError, KeyError):
                if source.port and (gid := Path(source.port).stat().st_gid):
                    groups.add(grp.getgrgid(gid).gr_name)
        return sorted(groups)

    def preparation(self) -> list[str]:
        """Shell commands for root, each safe to run again."""
        user, owner, state = self._user, f"{self._user}:{self._group}", str(self._state)
        steps: list[list[object]] = []
        if self._group not in {group.gr_name for group in grp.getgrall()}:
            steps.append(["groupadd", "--force", "--system", self._group])
        if user not in {account.pw_name for account in pwd.getpwall()}:
            steps.append(
                ["useradd", "--system", "--gid", self._group, "--home-dir", state, "--shell", "/bin/false", user]
            )
        owned = ["install", "-d", "-o", user, "-g", self._group, "-m", "2770"]
        steps += [[*owned, state], ["chown", "-R", owner, state]]
        if (database := self._state / DATABASE_NAME).exists():
            steps.append(["chmod", "g+rw", database])
        steps += [[*owned, folder] for folder in self._needs.outputs if not folder.exists()]
        steps += [["setfacl", "-m", f"u:{user}:x", folder] for folder in self._closed_parents()]
        steps += [["setfacl", "-m", f"u:{user}:r", file] for file in self._needs.inputs if _lacks(file, stat.S_IROTH)]
        for folder in dict.fromkeys([*self._needs.program, *self._needs.exports, *self._needs.outputs]):
            rights = "rwX" if folder in self._needs.written else "rX"
            if _lacks(folder, stat.S_IWOTH if "w" in rights else stat.S_IROTH) and not folder.is_relative_to(state):
                steps.append(["setfacl", "-R", "-m", f"u:{user}:{rights},d:u:{user}:{rights}", folder])
        if not self.secrets.exists():
            steps.append(["install", "-m", "600", "/dev/null", self.secrets])
        return [shlex.join(map(str, step)) for step in steps]

    def _closed_parents(self) -> list[Path]:
        """Folders, such as a home folder, that the service's user must pass through and need not read."""
        parents = {
            parent for path in self._needs.used for parent in path.parents if not parent.is_relative_to(self._state)
        }
        return sorted(parent for parent in parents if _lacks(parent, stat.S_IXOTH))


def _lacks(path: Path, permission: int) -> bool:
    try:
        return not path.stat().st_mode & permission
    except OSError:
        return False


def _literal(value: object) -> str:
    if not str(value).isprintable() or {'"', "\\"} & set(str(value)):
        raise InputError(f"a unit cannot name {str(value)!r}: it has a quote, a backslash or a control character")
    return str(value).replace("%", "%%")


def _quoted(value: object) -> str:
    text = _literal(value)
    return text if re.fullmatch(r"[\w/.+-]+", text, re.ASCII) else f'"{text}"'

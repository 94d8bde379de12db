"""The Windows service: installing it, removing it, and running as it. This module imports only on Windows."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from qcd.config import Config
from qcd.errors import InputError
from qcd.host.needs import Needs, named_paths, secret_variables

# Type checkers on other systems stop reading here.
assert sys.platform == "win32"
# ruff: noqa: E402

import pywintypes
import servicemanager
import win32api
import win32con
import win32file
import win32security
import win32service
import win32serviceutil
import winerror

# Windows repeats the last delay for every further failure, and starts the list again after a day without one.
_RESTART_DELAYS_MS = (10_000, 10_000, 60_000)
_FAILURES_FORGOTTEN_SECONDS = 86_400
# To finish the sheet in hand and the messages being sent.
_STOP_SECONDS = 90
_READ, _MODIFY = "RX", "M"
# pywin32 does not export the types of its handles.
_Handle = Any
_ADVICE = {
    winerror.ERROR_ACCESS_DENIED: "run this in a PowerShell that was opened with Run as administrator",
    winerror.ERROR_SERVICE_EXISTS: "it is installed already. To change it, run `qcd service uninstall` first",
    winerror.ERROR_SERVICE_DOES_NOT_EXIST: "it is not installed",
    winerror.ERROR_SERVICE_MARKED_FOR_DELETE: "it is still being removed. Close the Services window, and try again",
    winerror.ERROR_SERVICE_LOGON_FAILED: "Windows refused the user's name or password",
    winerror.ERROR_FAILED_SERVICE_CONTROLLER_CONNECT: "only Windows starts it this way. Use `qcd run`",
}


@contextmanager
def _explained(doing: str, name: str) -> Iterator[None]:
    try:
        yield
    except pywintypes.error as error:
        raise InputError(f"cannot {doing} the service {name}: {_ADVICE.get(error.winerror, error.strerror)}") from None


def install(
    name: str, config: Config, config_path: Path, log: Path, user: str | None, password: str | None
) -> list[str]:
    """Installs and starts it, or leaves no service behind. Gives the warnings that its owner should read."""
    if "WindowsApps" in Path(sys.base_prefix).parts:
        raise InputError("the Microsoft Store's Python cannot run a service: install qcd with Python from python.org")
    needs = Needs(config, config_path)
    needs.check_state_is_apart([Path.home(), Path(win32api.GetWindowsDirectory())])
    # Not pywin32's own host program, which finds no virtual environment.
    command = [sys.executable, "-P", "-m", "qcd", "--config", str(config_path.absolute())]
    command += ["service", "host", "--name", name, "--log", str(log)]
    # Unlike LocalSystem, a service's own account may touch only what it is granted. It has no password.
    account = _with_domain(user) if user else rf"NT SERVICE\{name}"
    with _explained("install", name), ExitStack() as on_failure:
        with _closing(win32service.OpenSCManager(None, None, win32service.SC_MANAGER_ALL_ACCESS)) as manager:
            created = _create(manager, name, subprocess.list2cmdline(command), account, password)
        with _closing(created) as service:
            on_failure.callback(win32serviceutil.RemoveService, name)
            _restart_after_failure(service)
            if user:
                _allow_logon_as_service(account)
            warnings = [*_grant_all(needs, account), *_warnings(config, config_path, account)]
            win32service.StartService(service, None)
        on_failure.pop_all()
    return warnings


def uninstall(name: str) -> None:
    with _explained("remove", name):
        if win32serviceutil.QueryServiceStatus(name)[1] != win32service.SERVICE_STOPPED:
            win32serviceutil.StopService(name)
            win32serviceutil.WaitForServiceStatus(name, win32service.SERVICE_STOPPED, _STOP_SECONDS)
        win32serviceutil.RemoveService(name)


def host(name: str, work: Callable[[threading.Event], int]) -> None:
    """Runs `work` as the service. It ends when its event is set, and gives an exit code."""

    class Service(win32serviceutil.ServiceFramework):
        _svc_name_ = _svc_display_name_ = name
        stop = threading.Event()

        def SvcStop(self) -> None:
            self.ReportServiceStatus(win32service.SERVICE_STOP_PENDING, waitHint=_STOP_SECONDS * 1000)
            self.stop.set()

        SvcShutdown = SvcStop

        def SvcDoRun(self) -> None:
            if (code := work(self.stop)) and not self.stop.is_set():
                # Windows restarts only a service that ends without saying that it has stopped.
                os._exit(code)

    with _explained("start", name):
        servicemanager.Initialize(name, None)
        servicemanager.PrepareToHostSingle(Service)
        servicemanager.StartServiceCtrlDispatcher()


@contextmanager
def _closing(handle: _Handle) -> Iterator[_Handle]:
    try:
        yield handle
    finally:
        win32service.CloseServiceHandle(handle)


def _create(manager: _Handle, name: str, command: str, account: str, password: str | None) -> _Handle:
    return win32service.CreateService(
        manager,
        name,
        f"{name} print quality control",
        win32service.SERVICE_ALL_ACCESS,
        win32service.SERVICE_WIN32_OWN_PROCESS,
        win32service.SERVICE_AUTO_START,
        win32service.SERVICE_ERROR_NORMAL,
        command,
        None,
        False,
        None,
        account,
        password,
    )


def _restart_after_failure(service: _Handle) -> None:
    restarts = [(win32service.SC_ACTION_RESTART, delay) for delay in _RESTART_DELAYS_MS]
    actions = {"ResetPeriod": _FAILURES_FORGOTTEN_SECONDS, "RebootMsg": None, "Command": None, "Actions": restarts}
    win32service.ChangeServiceConfig2(service, win32service.SERVICE_CONFIG_FAILURE_ACTIONS, actions)


def _with_domain(user: str) -> str:
    """The service manager takes no bare name, and icacls no dot for this computer."""
    user = user.removeprefix(".\\")
    return user if {"\\", "@"} & set(user) else rf"{win32api.GetComputerName()}\{user}"


def _allow_logon_as_service(account: str) -> None:
    policy = win32security.LsaOpenPolicy(None, win32security.POLICY_ALL_ACCESS)
    try:
        identifier = win32security.LookupAccountName(None, account)[0]
        win32security.LsaAddAccountRights(policy, identifier, ("SeServiceLogonRight",))
    finally:
        win32security.LsaClose(policy)


def _grant_all(needs: Needs, account: str) -> Iterator[str]:
    """Gives a warning for each grant that fails."""
    for folder in (needs.state, *needs.outputs):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    readable = [*needs.program, *needs.exports, *needs.inputs]
    rights = dict.fromkeys(readable, _READ) | dict.fromkeys([needs.state, *needs.written], _MODIFY)
    grants = [(path, account, right) for path, right in rights.items()]
    # Whoever installs it will also run commands on the files that the service makes.
    grants.append((needs.state, win32api.GetUserNameEx(win32con.NameSamCompatible), _MODIFY))
    for path, who, right in grants:
        # A share's rights are its server's to give.
        if not path.drive.startswith("\\\\") and not _grant(path, who, right):
            yield f"{who} could not be given access to {path}. Give it under Properties, Security."


def _grant(path: Path, account: str, right: str) -> bool:
    inherited = "(OI)(CI)" if path.is_dir() else ""
    icacls = Path(win32api.GetSystemDirectory(), "icacls.exe")
    command = [str(icacls), str(path), "/grant", f"{account}:{inherited}{right}", "/Q"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def _warnings(config: Config, config_path: Path, account: str) -> Iterator[str]:
    yield r"A service sees no mapped drive letters. Write a folder on a share as '\\server\share\folder'."
    paths = [config_path.absolute(), *named_paths(config)]
    for path in paths:
        if path.drive.endswith(":") and win32file.GetDriveType(path.anchor) == win32con.DRIVE_REMOTE:
            yield f"The service will not find {path}, which is on a mapped drive. Write it as '{path.resolve()}'."
    if account.startswith("NT SERVICE") and any(path.resolve().drive.startswith("\\\\") for path in paths):
        yield "The service opens shares as this computer. If the server does not know it, install with --user."
    for variable in secret_variables(config):
        yield f"The service does not see your own variable {variable}. Give that secret as {{ file = 'path' }}."

import errno
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest
import serial.rfc2217

from qcd.drivers import calibration
from qcd.drivers import spool as spooling
from qcd.drivers.spool import Recorder, Spool
from qcd.errors import InputError
from qcd.simulator.instruments import INSTRUMENTS
from tests.drivers.helpers import PATCHES, collect, listening, reading_of, ready, sheet, until, write_layout
from tests.drivers.streams import CASES, NOISE, cgats, lines


@pytest.fixture
def open_port(start, tmp_path):
    def open_port(protocol, **keys):
        keys = {"port": str(tmp_path / "port"), "layout": write_layout(tmp_path / "layout.txt"), **keys}
        return start("serial", protocol=protocol, **keys)

    return open_port


@pytest.fixture
def bench(plug_in, open_port, spool):
    def bench(protocol, **keys):
        instrument, driver = plug_in(protocol), open_port(protocol, **keys)
        ready(driver, spool)
        return instrument, driver

    return bench


def complaint(driver):
    return driver.health().instrument_fault or ""


def recovered(new, folder):
    folder.mkdir(parents=True, exist_ok=True)
    spool = Spool(folder)
    (recorder := Recorder(new(), spool)).recover(())
    return recorder, spool


@pytest.mark.parametrize(
    ("protocol", "keys", "message"),
    [
        ("cgats", {"port": None}, "port is missing"),
        ("cgats", {"port": "sockit://x"}, "port: invalid URL"),
        ("cgats", {"columns": ("id",)}, "columns is for"),
        ("lines", {"columns": ("id", "cmyk")}, "neither a spectrum nor Lab"),
        ("lines", {"columns": ("cmky", "spectrum")}, "no use for the column 'cmky'"),
        ("lines", {"columns": ("450-650",)}, "must cover 400 to 700"),
        ("lines", {"columns": ("cmyk", "ink:black", "lab")}, "each ink once"),
        ("dtp41", {"layout": None}, "layout is missing"),
        ("dtp41", {"patch_length_mm": 100}, "under 100"),
        ("dtp41", {"options": {"mode": "UV"}}, "options.mode"),
        ("spectrolino", {"baud": 115200}, "runs at 300,"),
    ],
)
def test_bad_settings_are_refused(open_port, protocol, keys, message):
    with pytest.raises(InputError, match=message):
        open_port(protocol, **keys)


def test_sheets_reach_the_disk_while_nobody_polls_and_leave_it_on_release(bench, spool):
    instrument, driver = bench("lines")
    before = datetime.now(UTC)
    instrument.measure(sheet())
    until(lambda: list(spool.glob("*.sheet")))
    (arrival,) = collect(driver)
    assert arrival.final and before <= reading_of(driver, arrival).measured_at <= datetime.now(UTC)
    driver.release(arrival)
    assert list(spool.glob("*.sheet")) == []


def test_a_pause_ends_a_sheet_and_noise_is_kept(bench):
    instrument, driver = bench("lines", pause_seconds=0.2)
    instrument.terminal.send(NOISE + b"".join(lines()))
    noise, partial = collect(driver, 2)
    assert (driver.read(noise).strip(), "no reading" in noise.partial) == (NOISE.strip(), True)
    assert f"only 3 of {PATCHES}" in partial.partial
    assert len(reading_of(driver, partial).ids) == 3


def test_unplugging_keeps_the_half_sheet_and_plugging_in_recovers(bench, plug_in, spool):
    instrument, driver = bench("lines")
    instrument.terminal.send(sent := b"".join(lines()))
    until(lambda: sent in (spool / "journal").read_bytes())
    instrument.terminal.close()
    assert "the connection was lost" in collect(driver)[0].partial
    until(lambda: "plug it in" in driver.health().fault)
    instrument = plug_in("lines")
    listening(driver)
    instrument.measure(sheet())
    assert collect(driver)[0].partial is None


def test_a_killed_process_leaves_its_half_sheet(plug_in, open_port, spool):
    instrument = plug_in("lines")
    script = f"""
import time, pathlib
from qcd.config import Source
from qcd.drivers.base import Setup
from qcd.drivers.registry import open_driver
source = Source(driver="serial", port={instrument.port!r}, protocol="lines", pause_seconds=600)
driver = open_driver(Setup("bench", source, pathlib.Path({str(spool)!r}), {{}}))
while not driver.health().listening:
    time.sleep(0.01)
print(flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            instrument.terminal.send(sent := b"".join(lines()))
            until(lambda: sent in (spool / "journal").read_bytes())
            driver = open_port("lines")
            assert (driver.poll(0), "another qcd" in driver.health().fault) == ([], True)
        finally:
            child.kill()
    (arrival,) = collect(driver)
    assert "qcd was stopped" in arrival.partial
    np.testing.assert_allclose(reading_of(driver, arrival).spectra, sheet(0, 3).spectra)


@pytest.mark.parametrize(("new", "stream"), CASES.values(), ids=CASES)
def test_a_crash_at_any_write_loses_and_repeats_nothing(new, stream, tmp_path, monkeypatch):
    def documents(spool):
        """Without their times, which a replay takes from the journal's."""
        found = [spool.read(arrival).split(b"\n") for arrival in spool.take(0)]
        return [[line for line in document if not line.startswith(b"CREATED")] for document in found]

    crashes, sent = [], b""

    def copy_the_disk(_):
        crashes.append((sent, shutil.copytree(tmp_path / "live", tmp_path / f"crash{len(crashes)}")))

    recorder, _ = recovered(new, tmp_path / "live")
    monkeypatch.setattr(os, "fsync", copy_the_disk)
    for at in range(0, len(stream), 700):
        sent = stream[: at + 700]
        recorder.record(sent[at:])
    monkeypatch.setattr(os, "fsync", lambda _: None)
    assert len(crashes) > 5
    for sent, folder in crashes:
        recorder, undisturbed = recovered(new, folder.with_suffix(".whole"))
        recorder.record(sent)
        recorder.end("qcd was stopped")
        assert documents(recovered(new, folder)[1]) == documents(undisturbed)


def test_a_full_disk_is_a_fault_and_the_readings_wait(bench, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    instrument, driver = bench("cgats")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        instrument.terminal.send(cgats(0) + cgats(1))
        assert until(lambda: "No space left" in (driver.health().fault or ""), driver) == []
    assert [driver.read(arrival) for arrival in collect(driver, 2)] == [cgats(0), cgats(1)]
    until(lambda: driver.health().fault is None)


def test_endless_noise_is_rationed_and_readings_are_not(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(spooling, "NOISE_DOCUMENTS_A_DAY", 2)
    recorder, spool = recovered(CASES["cgats"][0], tmp_path)
    recorder.record((NOISE + cgats()) * 5)
    assert [arrival.partial is None for arrival in spool.take(0)] == [False, True] * 2 + [True] * 3
    assert "too much noise" in caplog.text


def test_a_device_server_that_sends_at_once_and_hangs_up_loses_nothing(open_port):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        driver = open_port("cgats", port=f"socket://127.0.0.1:{server.getsockname()[1]}")
        for number in range(2):
            with server.accept()[0] as connection:
                connection.sendall(cgats(number))
        assert [driver.read(arrival) for arrival in collect(driver, 2)] == [cgats(0), cgats(1)]


@pytest.mark.parametrize("protocol", ["dtp41", "spectrolino"])
def test_an_instrument_at_another_rate_is_found_and_moved(plug_in, open_port, protocol, spool):
    instrument, driver = plug_in(protocol, baud=19200), open_port(protocol)
    ready(driver, spool)
    instrument.terminal.send(b"\xfe\xff")
    instrument.measure(sheet())
    noise, arrival = collect(driver, 2)
    reading = reading_of(driver, arrival)
    assert b"\xfe\xff" in driver.read(noise)
    assert (instrument.baud, arrival.partial, reading.mode, reading.tones) == (9600, None, "M0", None)
    assert protocol in reading.instrument.lower()


@pytest.mark.parametrize("protocol", ["dtp41", "spectrolino"])
def test_an_instrument_behind_a_bridge_is_left_at_the_bridge_s_rate(open_port, protocol, spool):
    with INSTRUMENTS[protocol](0, baud=19200) as instrument:
        ready(driver := open_port(protocol, port=instrument.port), spool)
        instrument.measure(sheet())
        assert (collect(driver)[0].partial, instrument.baud) == (None, 19200)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pyserial's own
def test_an_rfc2217_server_that_hangs_up_loses_nothing_and_is_kept_alive(open_port):
    document = cgats(patches=72)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        driver = open_port("cgats", port=f"rfc2217://127.0.0.1:{server.getsockname()[1]}")
        with server.accept()[0] as connection:
            manager = serial.rfc2217.PortManager(
                serial.serial_for_url("loop://"), SimpleNamespace(write=connection.sendall)
            )
            connection.settimeout(0.02)
            while not driver.health().listening:
                with suppress(TimeoutError):
                    list(manager.filter(connection.recv(1024)))
            assert driver._link._port._socket.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            connection.settimeout(10)
            connection.sendall(document)
        assert driver.read(*collect(driver)) == document


def test_an_open_port_with_no_instrument_is_not_listening(plug_in, open_port, monkeypatch):
    monkeypatch.setattr("qcd.drivers.dtp41.RATES", (9600,))
    plug_in("cgats")
    driver = open_port("dtp41")
    until(lambda: "no DTP41 answers" in (driver.health().fault or ""))
    assert not driver.health().listening


def test_dtp41_errors_are_plain_and_end_with_their_cause(bench):
    instrument, driver = bench("dtp41")
    instrument.report(0x28)
    until(lambda: "needs calibration" in complaint(driver))
    instrument.report(0x02)
    until(lambda: not complaint(driver))
    instrument.measure(sheet(0, 3))
    until(lambda: "wrong number of patches" in complaint(driver))
    instrument.measure(sheet())
    assert collect(driver)[0].partial is None
    until(lambda: not complaint(driver))


def test_an_idle_dtp41_is_asked_and_its_silence_is_a_fault(bench, monkeypatch):
    monkeypatch.setattr("qcd.drivers.dtp41._IDLE_SECONDS", 0.05)
    monkeypatch.setattr("qcd.drivers.dtp41._STRIP_SECONDS", 1.0)
    instrument, driver = bench("dtp41")
    asked, answer = [], instrument._answer
    instrument._answer = lambda *command: asked.append(command) or answer(*command)
    assert (until(lambda: asked.count(("", "")) > 2, driver), driver.health().listening) == ([], True)
    instrument.baud = 50
    until(lambda: "stopped answering" in (driver.health().fault or ""))


def test_a_spectrolino_is_calibrated_only_on_a_person_s_word(plug_in, open_port, spool):
    spool.mkdir(parents=True)
    (spool / "calibration.asked").touch()  # left from long ago
    instrument = plug_in("spectrolino")
    listening(driver := open_port("spectrolino"))
    instrument.press(np.ones(36))
    until(lambda: "B80900" in instrument.requests)
    assert "4A" in instrument.requests and "220907" not in instrument.requests
    assert "qcd calibrate" in complaint(driver)
    instrument.on_tile = False
    with pytest.raises(InputError, match="white tile"):
        calibration.ask(spool)
    instrument.on_tile = True
    calibration.ask(spool)
    assert not complaint(driver)
    assert "no reading" in collect(driver)[0].partial
    instrument.measure(sheet())
    np.testing.assert_allclose(reading_of(driver, *collect(driver)).spectra, sheet().spectra, atol=1e-6)
    instrument.calibrated = False
    instrument.press(np.ones(36))
    until(lambda: "white tile" in complaint(driver))


def test_a_damaged_spectrolino_reply_is_asked_for_again(bench):
    instrument, driver = bench("spectrolino")
    instrument.damage = 2
    instrument.measure(sheet())
    _, arrival = collect(driver, 2)
    np.testing.assert_allclose(reading_of(driver, arrival).spectra, sheet().spectra, atol=1e-6)

"""These pass easily on Linux. They are here for Windows, where .ci/wine runs them."""

import logging
import os
import stat
import sys
import time

import pytest
import serial

from qcd.host import daemon_log, files, ports, processes, writers
from tests.shop import wait_for


def test_a_replacement_with_the_same_size_and_date_has_changed(tmp_path):
    export = tmp_path / "strip.txt"

    def save(data):
        export.write_bytes(data)
        os.utime(export, (1e9, 1e9))
        return files.changed_ns(export, export.stat())

    first = save(b"one")
    assert abs(first - time.time_ns()) < 600e9
    assert files.changed_ns(export, export.stat()) == first
    assert wait_for(lambda: save(b"two") > first, 5)


def test_a_read_only_file_is_removed(tmp_path):
    export = tmp_path / "strip.txt"
    export.touch()
    export.chmod(stat.S_IREAD)
    files.remove(export)
    assert not export.exists()


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS does not say")
def test_a_writer_is_seen_and_a_reader_is_not(tmp_path):
    export = tmp_path / "strip.txt"
    with export.open("wb"):
        assert writers.has_writer(export) is True
    with export.open("rb"):
        assert writers.has_writer(export) is False


def test_the_log_rotates_and_loses_no_line_while_a_viewer_holds_it(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon_log, "ROTATE_BYTES", 300)
    monkeypatch.setattr(logging.root, "handlers", [])
    log = tmp_path / "qcd.log"
    daemon_log.to_file(log)
    with log.open("rb"):
        for number in range(20):
            logging.getLogger("qcd").info("ΔE00 %d", number)
    logging.root.handlers[0].close()
    logging.captureWarnings(False)
    oldest_first = sorted(tmp_path.iterdir(), reverse=True)
    assert len(oldest_first) == 3
    lines = [line for file in oldest_first for line in file.read_text(encoding="utf-8").splitlines()]
    assert [line.partition(" INFO ")[2] for line in lines] == [f"ΔE00 {number}" for number in range(20)]


def test_a_rotation_that_keeps_failing_pushes_out_no_old_log(tmp_path, monkeypatch):
    log = tmp_path / "alerts.log"
    for age in range(3):
        files.rotated(log, age).write_text(str(age))
    move = files._move_contents

    def refuse_the_newest(old, new):
        if old == log:
            raise PermissionError
        move(old, new)

    monkeypatch.setattr(files, "_move_contents", refuse_the_newest)
    assert not any(files.rotate(log, 3) for _ in range(5))
    assert sorted(file.read_text() for file in tmp_path.iterdir()) == ["0", "1", "2"]


def test_a_port_that_is_not_there_gets_its_advice(tmp_path):
    with pytest.raises(ports.PORT_ERRORS) as raised:
        serial.Serial("COM250" if sys.platform == "win32" else str(tmp_path / "absent"))
    assert "plug it in" in ports.port_advice(raised.value)


def test_a_background_process_has_the_lowest_priority():
    with processes.start_in_background([sys.executable, "-c", "print(input())"], os.environ) as process:
        # Wine ignores a new process's priority.
        assert sys.platform == "win32" or os.getpriority(os.PRIO_PROCESS, process.pid) == 19
        assert process.communicate(b"done\n")[0].strip() == b"done"


@pytest.mark.skipif(sys.platform == "win32", reason="there it has a console of its own")
def test_a_terminals_signals_do_not_reach_a_background_process():
    with processes.start_in_background([sys.executable, "-c", "input()"], os.environ) as process:
        assert os.getpgid(process.pid) != os.getpgid(0)
        process.communicate(b"\n")

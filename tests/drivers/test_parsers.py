from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qcd import formats
from qcd.drivers.cgats_stream import CgatsGatherer
from qcd.drivers.dtp41 import Dtp41Gatherer, strip_definition
from qcd.drivers.gathering import MOST_NOISE
from qcd.drivers.line_columns import configured_shapes
from qcd.drivers.lines_stream import LinesGatherer
from qcd.drivers.spectrolino import SpectrolinoGatherer
from qcd.errors import InputError
from tests.drivers import streams
from tests.drivers.helpers import sheet
from tests.drivers.streams import CASES, NOISE, as_bytes, cgats, gather, lines, spot, summary

every_parser = pytest.mark.parametrize(("new", "stream"), CASES.values(), ids=CASES)
THREE = ("1", "2", "3")


def read(gathered):
    return formats.read(as_bytes(gathered))[0]


def sheets(gatherer, *chunks, interruption=None):
    return [each for each in gather(gatherer, chunks, interruption) if not each.is_noise]


def from_lines(rows, layout=None, columns=(), interruption=None):
    shapes = configured_shapes(columns, "columns") if columns else []
    return sheets(LinesGatherer(None, layout, shapes), *rows, interruption=interruption)


def counts(gathered):
    return [(len(read(each).ids), each.partial is None) for each in gathered]


def cuts(stream):
    """Every place beside a line end or a status, where a parser decides, and a sample of those within a line."""
    marks = [at for at, byte in enumerate(stream) if byte in b"\r\n<>"]
    return sorted({*range(0, len(stream), 37), *marks, *(at + 1 for at in marks)})


@every_parser
def test_a_stream_resynchronises_and_keeps_what_it_cannot_read(new, stream):
    gathered = gather(new(), [stream], "cut")
    first, second, last = (each for each in gathered if not each.is_noise)
    for number, each in ((1, first), (2, second)):
        reading = read(each)
        assert each.partial is None
        at_550 = reading.spectra[:, reading.wavelengths == 550].ravel()
        np.testing.assert_allclose(at_550, sheet(number, len(at_550)).spectra[:, 17], atol=1e-5)
    assert "a partial sheet" in last.partial
    noise = b"".join(each.content for each in gathered if each.is_noise)
    assert stream[:90] in noise and NOISE.strip() in noise


@every_parser
def test_splits_in_two_and_single_bytes_give_the_same(new, stream):
    whole = summary(gather(new(), [stream]))
    assert summary(gather(new(), [stream[at : at + 1] for at in range(len(stream))])) == whole
    for at in cuts(stream):
        assert summary(gather(new(), [stream[:at], stream[at:]])) == whole


@every_parser
def test_pending_bytes_carry_on_in_a_new_parser_from_any_point(new, stream):
    whole = summary(gather(new(), [stream]))
    for at in cuts(stream):
        before = (gatherer := new()).feed(stream[:at])
        assert summary(before + gather(new(), [gatherer.pending(), stream[at:]])) == whole


@every_parser
@given(data=st.data())
def test_a_damaged_stream_gives_the_same_however_it_is_split(new, stream, data):
    places = st.integers(0, len(stream))
    for at, dropped, added in data.draw(st.lists(st.tuples(places, st.integers(0, 400), st.binary(max_size=9)))):
        stream = stream[:at] + added + stream[at + dropped :]
    ends = [0, *sorted(data.draw(st.lists(places))), None]
    assert summary(gather(new(), [stream[a:b] for a, b in pairwise(ends)])) == summary(gather(new(), [stream]))


@every_parser
@pytest.mark.parametrize("junk", [b"x", b"\xff" * 99 + b"\n"])
def test_endless_noise_is_handed_over_in_bounded_pieces(new, stream, junk):
    gatherer, chunk, kept = new(), junk * (50_000 // len(junk)), 0
    for _ in range(30):
        kept += sum(len(each.content) for each in gatherer.feed(chunk))
        assert len(gatherer.pending()) < 2 * MOST_NOISE
    assert kept + len(gatherer.pending()) == 30 * len(chunk)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_cgats_documents_are_the_bytes_as_sent_and_need_no_pause(end):
    documents = [cgats(0, end), cgats(1, end)]
    assert [each.content for each in CgatsGatherer(None).feed(b"".join(documents))] == documents


def test_cgats_documents_need_no_last_line_end():
    gatherer, bare = CgatsGatherer(None), cgats().rstrip()
    assert summary(gatherer.feed(bare + bare)) == [(bare, None, False)]
    assert gatherer.pause() < 1
    assert summary(gatherer.end()) == [(bare, None, False)]


@pytest.mark.parametrize("first_line", [b"CGATS.17", b'LGOROWLENGTH\t"2"'])
def test_a_cgats_document_that_breaks_off_does_not_swallow_the_next(first_line):
    whole = cgats(1).replace(b"CGATS.17", first_line)
    broken, good = sheets(CgatsGatherer(None), cgats()[:-100] + b"\r\n" + whole)
    assert (good.content, good.partial) == (whole, None)
    with pytest.raises(formats.Incomplete) as caught:
        read(broken)
    assert len(caught.value.readings[0].ids) == 1


def test_a_header_that_mentions_a_format_starts_no_document():
    document = cgats().replace(b"ORIGINATOR", b"DESCRIPTOR IT8.7/4\r\n# see CGATS.17\r\nORIGINATOR")
    assert summary(gather(CgatsGatherer(None), [document])) == [(document, None, False)]


@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("cmyk", [False, True])
@pytest.mark.parametrize("bands", [slice(None), slice(2, 33)])
@pytest.mark.parametrize("scale", [1, 100])
def test_lines_need_no_columns(ids, cmyk, bands, scale):
    expected = sheet(0, 3)
    for between, mark in [("\t", b"."), ("  ", b"."), (",", b"."), (", ", b"."), (";", b","), (" ", b",")]:
        rows = [row.replace(b".", mark) for row in lines(0, ids, cmyk, bands, scale, between)]
        (reading,) = map(read, from_lines(rows))
        np.testing.assert_allclose(reading.spectra, expected.spectra[:, bands], atol=1e-5)
        np.testing.assert_equal(reading.wavelengths, expected.wavelengths[bands])
        np.testing.assert_equal(reading.tones, expected.tones if cmyk else None)


def test_the_scale_is_decided_for_the_whole_sheet():
    (reading,) = map(read, from_lines([b"0.9 " * 31 + b"\n", b"80.0 " * 31 + b"\n"]))
    np.testing.assert_allclose(reading.spectra[:, 0], [0.009, 0.8])


def test_a_header_names_the_columns_of_every_later_sheet():
    rows = [b"L*;a*;b*;Operator;Patch\n", b"95,1;1;-4;Ann Lee;A1\n\n", b"56;-37;-50;Bo;A2\n"]
    assert [(each.ids, each.lab.tolist()) for each in map(read, from_lines(rows))] == [
        (("A1",), [[95.1, 1, -4]]),
        (("A2",), [[56, -37, -50]]),
    ]


def test_a_header_of_bare_wavelengths_is_no_patch():
    header = b",".join(b"%d" % nm for nm in range(400, 701, 20))
    (reading,) = map(read, from_lines([header + b"\n", b"0.5," * 16 + b"\n"]))
    assert (reading.spectra.shape, reading.wavelengths[1]) == ((1, 16), 420)


def test_configured_columns():
    row = b"x 10 20 30 40 " + b"50 " * 16 + b"P7\n"
    (reading,) = map(read, from_lines([row], columns=["skip", "K", "C", "M", "Y", "400-700/20", "id"]))
    assert (reading.ids, reading.tones.tolist(), reading.spectra[0, 0]) == (("P7",), [[20, 30, 40, 10]], 0.5)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        (b"Patch;PANTONE 185 C;C;M;Y;K;Zone;L*;a*;b*\n", ()),
        (b"", ["id", "ink:PANTONE 185 C", "cmyk", "zone", "lab"]),
    ],
)
def test_lines_carry_any_inks_and_their_zones(header, columns):
    rows = [header, b"1;0;100;0;0;0;7;55;-37;-50\n", b"2;100;0;0;0;0;8;49;76;43\n"]
    (reading,) = map(read, from_lines(rows, columns=columns))
    assert (reading.inks, reading.zones) == (("C", "M", "Y", "K", "PANTONE 185 C"), (7, 8))
    assert reading.tones.tolist() == [[100, 0, 0, 0, 0], [0, 0, 0, 0, 100]]


def test_rgb_lines_are_on_0_to_255():
    (reading,) = map(read, from_lines([b"255 51 0 60 60 70\n"], columns=["rgb", "lab"]))
    np.testing.assert_allclose(reading.tones, [[100, 20, 0]], atol=0.01)


@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("interruption", [None, "the connection was lost"])
@pytest.mark.parametrize("mark", [b"", b"\r\n"])
def test_with_no_layout_neither_part_of_a_broken_strip_is_a_sheet(ids, interruption, mark):
    rows, gatherer = lines(0, ids, patches=30), LinesGatherer(None, None, [])
    whole = b"".join(rows) + mark
    gathered = gather(gatherer, [whole]) + gather(gatherer, rows[:2], interruption)
    gathered += gather(gatherer, [*rows[2:], mark]) + gather(gatherer, [whole])
    assert counts(gathered) == [(30, True), (2, False), (28, False), (30, True)]
    # The link is down while the next strip begins.
    assert counts(gatherer.end("cut") + gather(gatherer, [*rows[3:], mark])) == [(27, False)]


@pytest.mark.parametrize("ids", [False, True])
def test_neither_part_of_the_very_first_strip_is_a_sheet(ids):
    rows, gatherer = lines(0, ids, patches=72), LinesGatherer(None, None, [])
    gathered = gather(gatherer, rows[:20]) + gather(gatherer, rows[20:]) + gather(gatherer, rows)
    assert counts(gathered) == [(20, False), (52, False), (72, True)]
    assert counts(gather(LinesGatherer(None, None, []), rows)) == [(72, True)]


def test_a_strip_with_no_solids_is_believed_the_second_time():
    rows, gatherer = lines(), LinesGatherer(None, None, [])
    assert counts(gather(gatherer, rows) + gather(gatherer, rows)) == [(3, False), (3, True)]


@pytest.mark.parametrize("ids", [False, True])
def test_the_last_whole_strip_outlives_a_restart(ids):
    rows, before = lines(0, ids, patches=72), LinesGatherer(None, None, [])
    gather(before, rows)
    assert gather(after := LinesGatherer(None, None, []), [before.pending()], "qcd was stopped") == []
    assert counts(gather(after, rows[:40]) + gather(after, rows)) == [(40, False), (72, True)]


def test_numbered_lines_are_waited_for_longer_until_they_make_a_known_strip():
    rows, gatherer, pauses = lines(0, patches=30), LinesGatherer(None, None, []), []
    for part in (rows, [b"\n", *rows[:9]], rows[9:]):
        gatherer.feed(b"".join(part))
        pauses.append(gatherer.pause())
    assert pauses == [10, 10, 3]


def test_strips_of_two_kinds_and_ids_that_number_on_are_whole():
    gatherer, rows = LinesGatherer(None, None, []), lines(0, False, patches=6)
    assert counts(gather(gatherer, [*rows[:2], b"\n", *rows[2:], b"\n"])) == [(2, True), (4, True)]
    numbered = [b"%d\t%b" % pair for pair in enumerate(rows * 2, 1)]
    assert counts(gather(gatherer, numbered[:6]) + gather(gatherer, numbered[6:])) == [(6, True), (6, True)]


def test_joining_anywhere_in_numbered_lines_leaves_the_next_sheet_whole():
    first, second = b"".join(lines(0)), b"".join(lines(1))
    for layout in (THREE, None):
        for at in [*range(first.index(b"\n")), *cuts(first)]:
            last = from_lines([first[at:], second, b"\n"], layout)[-1]
            assert last.partial is None
            np.testing.assert_allclose(last.content.spectra, sheet(1, 3).spectra)


@pytest.mark.parametrize("ids", [False, True])
def test_a_damaged_line_holds_its_sheet_and_shifts_no_other(ids):
    rows = lines(0, ids) + lines(1, ids)
    rows[1] = rows[1].replace(b"0.", b"\xff", 1)
    assert counts(from_lines(rows, THREE)) == [(2, False), (3, True)]
    assert counts(from_lines(rows[:3])) == [(2, False)]


def test_noise_before_and_between_lines_costs_no_patch():
    first, second, third = lines()
    assert counts(from_lines([b"\xff#\x01", first, NOISE, b"\x13", second, third], THREE)) == [(3, True)]


def test_a_last_line_with_no_end_counts_after_a_pause_but_not_after_an_interruption():
    rows = [b"".join(lines()).rstrip()]
    assert counts(from_lines(rows, THREE)) == [(3, True)]
    assert counts(from_lines(rows, THREE, interruption="cut")) == [(2, False)]


@pytest.mark.parametrize("layout", [THREE, None])
@pytest.mark.parametrize("lost", range(1, 7))
def test_a_sender_that_stops_within_the_last_number_gives_a_partial_sheet(layout, lost):
    assert counts(from_lines([b"".join(lines()).rstrip()[:-lost]], layout)) == [(2, False)]


def test_a_short_dtp41_reply_is_a_partial_sheet_at_once():
    (gathered,) = Dtp41Gatherer(None, 3, "M0").feed(streams.dtp41())
    assert "only 2 of 3" in gathered.partial
    assert (read(gathered).mode, read(gathered).tones) == ("M0", None)


def test_the_strip_definition_is_the_published_example():
    assert strip_definition(20, 7, 2, "") == "0200700020008DS"
    with pytest.raises(InputError, match="at most 100"):
        strip_definition(101, 7, 2, "")


@pytest.mark.parametrize(("filter_", "mode"), [(1, "M0"), (5, "M2"), (2, "M3"), (3, None)])
def test_a_spectrolino_sheet_has_its_filter_and_serial_number(filter_, mode):
    (reading,) = map(read, sheets(SpectrolinoGatherer(None, 1), streams.IDENTITY, spot([0.5] * 36, filter_)))
    assert (reading.mode, reading.serial_number) == (mode, "4711")


def test_spectrolino_sheets_take_no_invalid_reading_and_no_mix_of_filters():
    grey = [0.5] * 36
    stream = spot(grey) + spot(grey, reference=0) + spot([float("nan")] * 36) + spot(grey, 5) + spot(grey, 5)
    assert counts(sheets(SpectrolinoGatherer(None, 2), stream)) == [(1, False), (2, True)]

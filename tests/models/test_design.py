import numpy as np
import pytest
from click.testing import CliRunner

from qcd import formats
from qcd.cli.chart import chart
from qcd.colorimetry.cie import to_sheet
from qcd.errors import InputError
from qcd.inks import CMYK, RGB
from qcd.layout import Layout
from qcd.models.design import choose_patches
from qcd.models.training import train, trainable
from qcd.simulator import layouts
from qcd.simulator.press import Press
from tests.models.support import errors, sheet_of


def run(*arguments):
    CliRunner().invoke(chart, list(map(str, arguments)), catch_exceptions=False)


def test_chosen_patches_teach_more_than_a_strip_of_as_many(unseen):
    chosen = choose_patches(Layout.of(layouts.chart(800)), 72).tones
    designed, strip = (train([sheet_of(tones, Press().spectra(tones))]).model for tones in (chosen, layouts.strip()))
    truth = sheet_of(unseen.tones, Press().spectra(unseen.tones))
    assert errors(designed, truth).mean() < 0.6 * errors(strip, truth).mean()


@pytest.mark.parametrize(
    ("options", "inks", "name", "limit"),
    [
        (["--ink-limit", 240], CMYK, "chart.txt", 240),
        (["--inks", "cmykogv"], (*CMYK, "Orange", "Green", "Violet"), "chart.ti1", 400),
        (["--inks", "RGB"], RGB, "chart.pxf", 300),
        (["--inks", "Reflex Blue, black"], ("K", "Reflex Blue"), "chart.txt", 200),
    ],
)
def test_a_designed_chart_reads_back_and_can_train(tmp_path, options, inks, name, limit):
    run("--patches", 30, "--output", tmp_path / name, *options)
    layout = formats.read_layout(tmp_path / name).layout
    assert layout.inks == inks and len(np.unique(layout.tones, axis=0)) == 30
    assert layout.tones.sum(axis=1).max() <= limit
    assert trainable([to_sheet(Press().chart(layout))]).layout.inks == inks


def test_patches_chosen_from_a_layout_keep_their_ids(tmp_path):
    source, output = tmp_path / "all.txt", tmp_path / "some.txt"
    source.write_bytes(formats.write_layout(Layout.of(layouts.chart(200)), ".txt"))
    run("--patches", 20, "--from", source, "--output", output)
    chosen = formats.read_layout(output)
    assert np.array_equal(chosen.tones, layouts.chart(200)[np.array(chosen.ids, int) - 1])
    for patches, target, cause in ((8, output, "at least 9"), (201, output, "only 200"), (20, source, "overwrite")):
        with pytest.raises(InputError, match=cause):
            run("--patches", patches, "--from", source, "--output", target)

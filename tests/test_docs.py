"""The docs and the product agree."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args

import click
import msgspec
import pytest

from qcd.cli import qcd
from qcd.config import Config, Secret, Table
from tests.shop import wait_for

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def commands(group=qcd, path="qcd"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if command.hidden:
            continue
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def keys(kind=Config):
    if isinstance(kind, type) and issubclass(kind, Table) and kind is not Secret:
        for field in msgspec.structs.fields(kind):
            yield field.name
            yield from keys(field.type)
    for argument in get_args(kind):
        yield from keys(argument)


@pytest.mark.parametrize(
    ("name", "command"), list(commands()), ids=lambda value: value if isinstance(value, str) else ""
)
def test_each_command_is_documented(name, command):
    _, first, *second = name.split()
    rows = [line for line in text("docs/commands.md").splitlines() if re.match(rf"\|.*`qcd {first}[ `]", line)]
    assert any(all(re.search(rf"[ `]{word}[ `]", row) for word in second) for row in rows)
    assert name.removeprefix("qcd") in command.help, "its help has no example"


def test_each_key_is_in_the_example():
    example = text("config.example.toml")
    assert [key for key in keys() if not re.search(rf"\b{key} = |[\[.]{key}[\].]", example)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_commands_and_toml_in_the_docs_are_real(page):
    written = page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", written)
    assert [link for link in links if not (page.parent / link).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", written):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target if target else page).read_text(encoding="utf-8"))
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    known = {name.split()[1] for name, _ in commands()}
    assert set(re.findall(r"`qcd ([a-z]+)", written)) <= known
    for block in re.findall(r"```toml\n(.*?)```", written, re.DOTALL):
        assert tomllib.loads(block)


def test_the_readmes_steps_run(empty_shop):
    """With simulated strips where the user has real ones."""
    shop, folder = empty_shop, empty_shop.folder / "new"
    folder.mkdir()
    for number in (1, 2, 3):
        shop.write(shop.reading(), f"good-{number}.txt", folder)
    steps = re.search(r"## From three good strips.*?```sh\n(.*?)```.*?```sh\n(.*?)```", text("README.md"), re.DOTALL)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(lines):
        return subprocess.run(["sh", "-ec", lines], cwd=folder, env=environment, capture_output=True, text=True)

    *before, last = steps[1].strip().splitlines()
    prepared = run("\n".join(before))
    assert prepared.returncode == 0, prepared.stdout + prepared.stderr
    shop.config_path, shop.exports, shop.state = folder / "qcd.toml", folder / "exports", folder / "state"
    shop.config_path.write_text(shop.config_path.read_text().replace(":8765", ":0"))
    assert last.startswith("qcd run")
    with shop.daemon():
        shop.export(name="strip.txt")
        wait_for(lambda: shop.column("SELECT verdict FROM drift"))
        after = run(steps[2])
    assert after.returncode == 0 and "pass" in after.stdout, after.stdout + after.stderr

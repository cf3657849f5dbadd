"""Each command's help is tidy, and the manual names every command and flag in it."""

import re

import pytest

from support.collector import jvmpulse
from support.paths import ROOT


@pytest.fixture(scope="module")
def helps():
    commands = re.findall(r"^  (\w+)  +", jvmpulse("--help").stdout, re.M)
    assert {"serve", "profile", "import"} <= set(commands)
    return {command: jvmpulse(command, "--help").stdout for command in commands}


def test_help_takes_a_command(helps):
    assert jvmpulse("help", "profile").stdout == helps["profile"]
    assert jvmpulse("help").stdout == jvmpulse("help", "-h").stdout == jvmpulse("--help").stdout
    unknown = jvmpulse("help", "profil", check=False)
    assert unknown.returncode == 2
    assert 'unknown command "profil"' in unknown.stderr


def test_the_meanings_of_flags_line_up(helps):
    for command, text in helps.items():
        leads = re.findall(r"^  --\S+(?: [A-Z][A-Z:=]+)? +(?=[a-z0-9])", text, re.M)
        assert len(set(map(len, leads))) == 1, command


def test_the_manual_names_every_command_and_flag(helps):
    synopsis = (ROOT / "docs/cli.md").read_text().split("```")[1]
    assert set(re.findall(r"^jvmpulse (\w+)", synopsis, re.M)) == helps.keys()
    flag = re.compile(r"--[a-z][a-z-]+")
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert set(flag.findall("".join(helps.values()))) - set(flag.findall(manual)) == set()

"""A file reads the same however it was saved."""

import pytest

from support.collector import jvmpulse
from support.wire import lines, small_profile

CLEAN = "GC Thread;G1::évacuer 5\nmain;Shop.pay 12\nmain;Shop.pay;Pricing.quote 30\n"
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": "# note\r" + CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "joined": "".join(f"\ufeff{line}\r\n" for line in CLEAN.splitlines()),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n\t\r\n"),
    "spaces": CLEAN.replace(";", " ; ").replace("\n", " \t\n  ").replace(" 12", "  \t12"),
    "no last newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", SAVED)
def test_an_untidy_file_reads_like_a_clean_one(tmp_path, form):
    (tmp_path / "stacks").write_bytes(SAVED[form].encode())
    done = jvmpulse("profile", tmp_path / "stacks", "--format", "collapsed")
    assert (done.stdout, done.stderr) == (CLEAN, "")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_bad_line_has_its_number(tmp_path, ending):
    (tmp_path / "stacks").write_bytes(ending.join(["a 1", "", "no value", "b 2"]).encode())
    done = jvmpulse("profile", tmp_path / "stacks", check=False)
    assert done.returncode != 0
    assert "line 3: expected a collapsed stack" in done.stderr


def test_a_profile_may_have_escapes_in_its_keys():
    text = lines([small_profile(1, "cpu", ["a", "b", "c"])]).decode()
    text = text.replace('"frames"', r'"fra\u006Des"').replace("}\n", r', "node\u0074": 1}' + "\n")
    assert jvmpulse("profile", "-", "--format=collapsed", input=text).stdout == "a;b;b 70\na;c 30\n"

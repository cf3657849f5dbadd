"""The agent does the same in every locale, and leaves the application's as it is."""

import re
import subprocess

import pytest

from support.jvm import read_records
from support.paths import AGENT

SECRET = "hunter2-in-clear"
SECRET_NAMES = ("APIKEY", "CREDENTIAL", "PRIVATEKEY", "AUTHORIZATION", "SIGNATURE", "PIN")
# These read the locale on whichever thread calls them, or share state with the application.
LOCALE_IMPORTS = re.compile(
    r"__ctype_\w+|is(al(num|pha)|blank|cntrl|x?digit|graph|lower|print|punct|space|upper)"
    r"|to(lower|upper)|strn?casecmp|strcasestr|strcoll|strxfrm|alphasort(64)?|str[fp]time"
    r"|fnmatch|glob(64)?|reg(comp|exec)|localeconv|nl_langinfo|setlocale|mb\w+|wc\w+|isw\w+|tow\w+"
)


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("name", "charset", "decimal_point"),
    [
        ("tr_TR", "UTF-8", ","),  # The small letter of I is not i.
        pytest.param("ps_AF", "UTF-8", "\u066b", marks=pytest.mark.all_only),
    ],
)
def test_secrets_options_and_numbers(java, tmp_path, name, charset, decimal_point):
    locale = f"{name}.{charset}"
    subprocess.run(["localedef", "-i", name, "-f", charset, tmp_path / locale], check=True)
    result = java.run(
        "InLocale",
        options="file=out,cpu_engine=ITIMER,methods=*.InLocale.nap",
        jvm_flags=[*(f"-Da.{key}={SECRET}" for key in SECRET_NAMES), "-Da.TITLE=decoy"],
        env={"LOCPATH": str(tmp_path), "LC_ALL": locale},
    )
    assert result.measured["half"] == f"0{decimal_point}5".encode().hex("-")
    assert "jvmpulse:" not in result.stderr

    assert SECRET not in (result.cwd / "out").read_text()
    records = read_records(result.cwd / "out")
    [info] = [record for record in records if record["type"] == "ProcessInfo"]
    assert "-Da.TITLE=decoy" in info["cmdline"]
    assert all(f"-Da.{key}=" in info["cmdline"] for key in SECRET_NAMES)
    assert records[-1]["settings"]["cpu_engine"] == "itimer"
    nanos = sum(r["sumNanos"] for r in records if r["type"] == "MethodLatency")
    [millis] = [r["metricValue"] for r in records if r.get("metricName") == "duration.sum"]
    assert millis == pytest.approx(nanos / 1e6, rel=1e-12)


def test_the_agent_imports_nothing_that_follows_the_locale():
    listing = subprocess.check_output(["nm", "-D", "--undefined-only", AGENT], text=True)
    imports = re.findall(r"(?m) U (\w+)", listing)
    assert "malloc" in imports
    assert [name for name in imports if LOCALE_IMPORTS.fullmatch(name)] == [], "see ascii.h"

"""docs/xrun.1 keeps up with the commands, and renders cleanly."""

import os
import re
import subprocess

from harness import REPOSITORY, require

PAGE = REPOSITORY / "docs" / "xrun.1"


def flags_in(source):
    plain = re.sub(r"\\f[BIRP]", " ", source).replace("\\-", "-")
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", plain))


def sections():
    parts = re.split(r"^\.SH (.*)\n", PAGE.read_text(), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def entries():
    """The source of each command's entry, with that of the sections that it points to."""
    all_sections = sections()
    parts = re.split(r"^\.TP\n(?:\\fB|\.B )([a-z]+)", all_sections["COMMANDS"], flags=re.M)
    return {
        command: text + "".join(body for title, body in all_sections.items() if title in text)
        for command, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def test_the_page_has_exactly_the_public_commands_and_their_flags(xrun):
    commands = re.findall(r"^  (\S+) ", xrun("--help").stdout, flags=re.M)
    documented = entries()
    assert "train" in commands and sorted(documented) == sorted(commands)

    common = {"-h", "--help", "--root", "--by"}
    assert common <= flags_in(sections()["DESCRIPTION"] + sections()["NAMING RUNS"])
    for command in commands:
        flags = set(xrun("complete", "--", command, "-").stdout.split())
        assert "--help" in flags
        assert flags_in(documented[command]) == flags - common, command


def test_the_page_renders_without_warnings():
    require("man", "groff")
    result = subprocess.run(
        ["man", "--warnings=w", "--local-file", PAGE],
        env=os.environ | {"MANWIDTH": "80", "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    # An example can be copied: its dashes and quotes are ASCII.
    assert "-- python train.py --lr '${lr}'" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80

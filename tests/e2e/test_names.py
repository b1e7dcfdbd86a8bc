"""The names that users give to sweeps."""

import shutil

import pytest
from harness import json_lines


def named(xrun, name, *words, **options):
    return xrun("run", "--name", name, *words, "--", "true", **options)


def test_a_name_is_a_run_wherever_one_goes(xrun):
    named(xrun, "lr-search", "-m", "+lr=1,2")
    named(xrun, "face", "+name=mine")  # it could be the start of an id
    first, second, third = sorted(xrun.runs(), key=lambda run: run["sweep_name"] == "face")

    assert xrun.show("lr-search/1")["id"] == second["id"]
    assert xrun.show("face")["id"] == third["id"]
    assert (first["sweep_name"], first["parent"]) == ("lr-search", None)
    for words in (["lr-search"], ["--where", "sweep=lr-search"], ["--where", "sweep!=face"]):
        assert len(xrun("ls", "--json", *words).stdout.splitlines()) == 2
    assert json_lines(xrun("ls", "face", "--json", "--columns", "name").stdout) == [
        {"name": "mine"}
    ]
    assert "lr-search" in xrun("show", first["sweep"]).stdout
    assert "Did you mean 'lr-search'?" in xrun("show", "lr-saerch", status=2).stderr
    assert xrun("complete", "--", "show", "lr").stdout == "lr-search\n"
    assert xrun("complete", "--", "run", "--from", "f").stdout == "face\n"
    assert "lr-search/1\n" in xrun("complete", "--", "rerun", "lr-search/").stdout


def test_a_name_can_be_given_changed_and_freed_later(xrun):
    xrun("run", "-m", "+lr=1,2", "--", "true")
    xrun("tag", "last", "--name", "old")
    xrun("tag", "old", "--name", "old")
    xrun("tag", "old", "--name", "new")
    xrun("show", "old", status=2)
    assert "whole sweep" in xrun("tag", "new/0", "--name", "one", status=2).stderr
    (xrun.root / "xrun.db").unlink()
    assert [run["sweep_name"] for run in xrun.runs()] == ["new", "new"]

    named(xrun, "old")
    assert "has the name 'new' already" in xrun("tag", "old", "--name", "new", status=2).stderr
    xrun("rm", "new", "--yes")
    xrun("tag", "old", "--name", "new")
    xrun("tag", "new", "--name", "")
    assert [run["sweep_name"] for run in xrun.runs()] == [None]


def test_of_submissions_at_once_only_one_gets_a_name(xrun):
    commands = [xrun.start("run", "--name", "final", "--", "true") for _ in range(6)]
    assert sorted(command.wait() for command in commands) == [0, 2, 2, 2, 2, 2]
    assert len(list(xrun.root.glob("2*"))) == 1
    assert "already" in named(xrun, "final", "--dry-run", status=2).stderr


@pytest.mark.parametrize("name", ["", "a/b", "two words", "last", "..", "0123456789ab", "x" * 101])
def test_what_cannot_be_a_name_is_refused_before_anything_is_written(xrun, name):
    assert "name" in named(xrun, name, status=2).stderr
    assert not xrun.root.exists()


def test_a_name_that_a_copy_repeats_stands_for_neither(xrun):
    named(xrun, "final")
    named(xrun, "final", "xrun.root=other")
    (copy,) = xrun.folder.glob("other/2*")
    shutil.copytree(copy, xrun.root / copy.name)
    assert "fits more than one" in xrun("rm", "final", "--yes", status=2).stderr
    xrun("tag", copy.name, "--name", "theirs")
    assert xrun.show("final")["sweep"] != copy.name

"""Parents and children that the tests of all launchers share."""

# Waits for the file $1/go. It then saves two checkpoints, or fails if its second argument is "bad".
PARENT = """
until [ -e "$1/go" ]; do sleep 0.2; done
[ "$2" != bad ] || [ -e "$1/mended" ] || exit 3
cd "$XRUN_OUTPUT_DIR" && mkdir checkpoints
echo old > checkpoints/epoch1.pt
echo "weights of $2" > checkpoints/epoch2.pt
"""
CHILD = ["--", "sh", "-c", 'cat "$0"; echo "$1"', "${from:checkpoint}", "${from:config.kind}"]


def submit_parents(xrun, launcher, folder, kinds="good,bad"):
    sweep = ["--name", "train", "-m", f"+kind={kinds}", "--detach", *launcher]
    return xrun("run", *sweep, "--", "sh", "-c", PARENT, "sh", folder, "${kind}")


def check_children(xrun):
    """The sweep `eval` follows a good and a bad parent, and has ended."""
    good, bad = xrun.show("eval/0"), xrun.show("eval/1")
    assert [good["parent"], bad["parent"]] == [xrun.show(f"train/{i}")["id"] for i in (0, 1)]
    assert (good["status"], xrun.log("eval/0")) == ("succeeded", "weights of good\ngood\n")
    assert (bad["status"], bad["attempts"]) == ("cancelled", 0)
    assert bad["failure"]["reason"].startswith(f"its parent {bad['parent']} ")
    return bad["failure"]["reason"]

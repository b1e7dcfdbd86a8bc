"""Follow-up jobs whose checkpoints only pods see."""

from follow_ups import CHILD, check_children, submit_parents
from kube_cluster import cluster, kube  # noqa: F401


def test_children_take_their_parents_checkpoints_from_the_claim(xrun, kube):  # noqa: F811
    submit_parents(xrun, kube.settings, kube.shared)
    assert "xrun pull" in xrun("run", "--from", "train", *CHILD, status=2).stderr
    xrun("run", "--from", "train", "--name", "eval", "--detach", *kube.settings, *CHILD)
    assert len(kube.get("jobs")) == 2

    (kube.shared / "go").touch()
    xrun("wait", "eval", status=1)
    assert check_children(xrun).endswith("exited with status 3")

    xrun("pull", "train/0")
    xrun("run", "--from", "train/0", *CHILD)
    assert xrun.log() == "weights of good\ngood\n"

"""The same search, for any launcher."""

# Trial 2 is the worst, and goes on until it is stopped.
TRIAL = """
trial=$(basename "$XRUN_OUTPUT_DIR")
loss=$((trial == 2 ? 99 : 10 - trial))
echo '{"step": 1, "loss": '$loss'}' >> "$XRUN_METRICS"
[ "$trial" != 2 ] || exec sleep 1000
"""


def check_a_search_on_a_cluster(xrun, launcher):
    search = ["sweeper=tpe", "sweeper.trials=4", "sweeper.startup_trials=2", "sweeper.metric=loss"]
    pruned = ["sweeper.pruner=asha", "launcher.parallel=1", "+x=interval(0,1)"]
    xrun("run", "-m", "--detach", *launcher, *search, *pruned, "--", "sh", "-c", TRIAL)

    result = xrun("wait", "last")

    assert xrun.statuses() == ["succeeded", "succeeded", "pruned", "succeeded"]
    assert f"xrun rerun {xrun.runs()[3]['id']}" in result.stdout

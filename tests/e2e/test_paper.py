"""Tables and figures for a paper, and the columns that a list has by default."""

import json
import statistics
from xml.etree import ElementTree

import pytest
from browsing import sweep
from markdown_it import MarkdownIt


def log(xrun, runs, *overrides, status=0):
    """Runs a sweep over `n`. Job N logs the lines of `runs[N]`, and fails if one says so."""
    for number, lines in enumerate(runs):
        xrun.write(f"lines{number}", "".join(json.dumps(line) + "\n" for line in lines))
    script = 'cat lines$0 > "$XRUN_METRICS"; ! grep -q fails lines$0'
    words = ["-m", f"++n=range({len(runs)})", *overrides, "--", "sh", "-c", script, "${n}"]
    xrun("run", *words, status=status)


def by_model(xrun, models):
    """Gives job N the Nth model, and `n` as its seed."""
    xrun.write(
        "conf/config.yaml", json.dumps({"model": "${oc.select:models.${n}}", "models": models})
    )


def cells_of(markdown):
    table = ElementTree.fromstring(MarkdownIt().enable("table").render(markdown))
    return [list(row) for row in table.iter("tr")]


def bold_in(markdown):
    return [strong.text for row in cells_of(markdown) for cell in row for strong in cell]


def test_groups_as_latex(xrun):
    by_model(xrun, ["a_1", "a_1", "b", "b", "b"])
    scores = [(0.9, 0.5), (0.92, 0.7), (0.8, 0.25), (0.81, 0.35), (0.99, 0)]
    runs = [[{"val/acc": acc, "val/loss": loss, "power": -loss}] for acc, loss in scores]
    runs[-1][0]["fails"] = 1
    log(xrun, runs, status=1)
    result = xrun("ls", "--group-by", "model", "--latex")
    assert [" ".join(line.split()) for line in result.stdout.splitlines()] == [
        r"\begin{tabular}{lrrrr}",
        r"\toprule",
        r"model & runs & val/acc & val/loss & power \\",
        r"\midrule",
        r"a\_1 & 2 & \textbf{0.9100 $\pm$ 0.0141} & 0.6000 $\pm$ 0.1414 "
        r"& $-$0.6000 $\pm$ 0.1414 \\",
        r"b & 2 & 0.8050 $\pm$ 0.0071 & \textbf{0.3000 $\pm$ 0.0707} & $-$0.3000 $\pm$ 0.0707 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert "the highest val/acc and the lowest val/loss, as guessed" in result.stderr
    assert "nothing is bold in power" in result.stderr

    stated = xrun("ls", "--group-by", "model", "--markdown", "--by", "-power,val/acc,val/loss")
    assert bold_in(stated.stdout) == ["-0.3000 ± 0.0707", "0.8050 ± 0.0071", "0.3000 ± 0.0707"]
    assert "bold" not in stated.stderr
    # The run that failed has the highest value.
    assert bold_in(xrun("ls", "--markdown", "--columns", "n,val/acc").stdout) == ["0.9200"]
    assert "Did you mean" in xrun("ls", "--latex", "--by", "pover", status=2).stderr
    assert "only one" in xrun("ls", "--latex", "--csv", status=2).stderr


def test_a_search_says_which_value_is_best(xrun):
    sweep(xrun, "+score=1,5", "sweeper.metric=val/accuracy", "sweeper.direction=minimize")
    result = xrun("ls", "last", "--markdown", "--columns", "score,max(val/accuracy),val/accuracy")
    assert bold_in(result.stdout) == ["0.9900", "0.1000", "0.9900"]
    assert result.stderr == ""


def test_text_stays_text_in_markdown(xrun):
    texts = ["a|b", "*x* _y_ `z`", "<b>&amp;", "[l](u) ![i](u)", "\\|", "~~s~~ $m$", "\\"]
    by_model(xrun, texts)
    log(xrun, [[{"a|*b*": number}] for number in range(len(texts))])
    header, *rows = cells_of(xrun("ls", "--markdown", "--columns", "model,`a|*b*`").stdout)
    assert [cell.text for cell in header] == ["model", "a|*b*"]
    assert [(row[0].text, list(row[0])) for row in rows] == [(text, []) for text in texts]


def test_default_columns_tell_runs_apart(xrun):
    config = {"cache": "/tmp/${n}", "title": "run-2025-01-0${n}_10-00-00", "fixed": 1}
    xrun.write("conf/config.yaml", json.dumps(config))
    constants = {"eval_classes": 10, "budget": 5, "epoch": 3}
    names = ["total_flos", "eval_runtime", "eval_samples_per_second", "train_loss", "eval_f1"]
    log(xrun, [[constants | dict.fromkeys(names, number + 1)] for number in range(2)])
    header = xrun("ls").stdout.splitlines()[0].split()
    assert header == ["id", "run", "status", "n", "eval_f1", "train_loss", "cache"]
    assert [cell.text for cell in cells_of(xrun("ls", "--markdown").stdout)[0]] == header[3:6]
    assert xrun("show", "last").stdout.split()[4:7] == ["eval_f1", "train_loss", "directory"]
    assert "total_flos" in xrun("ls", "--csv").stdout


def test_a_config_group_with_no_name_goes_by_its_option(xrun):
    xrun.write("conf/config.yaml", "defaults: [{model: small}, _self_]\n")
    xrun.write("conf/model/small.yaml", "width: 1\n")
    xrun.write("conf/model/large.yaml", "width: 2\n")
    xrun("run", "--", "true")
    xrun("run", "-m", "model=small,large", "--", "true")
    assert xrun("ls", "--group-by", "model", "--csv").stdout == "model,runs\nlarge,1\nsmall,2\n"
    assert xrun("ls", "last").stdout.split()[3:5] == ["model", "model.width"]


def drawn(picture, shape):
    """The points of each shape of this kind, in the units of the axes."""
    ticks = {"middle": [], "end": []}
    for text in picture.findall("{*}text"):
        if text.text.replace(".", "").isdigit():
            anchor = text.get("text-anchor")
            place = float(text.get("x")) if anchor == "middle" else float(text.get("y")) - 4
            ticks[anchor].append((place, float(text.text)))
    scales = [statistics.linear_regression(*zip(*each, strict=True)) for each in ticks.values()]
    return [
        [
            scale.slope * float(place) + scale.intercept
            for point in each.get("points").split()
            for scale, place in zip(scales, point.split(","), strict=True)
        ]
        for each in picture.findall(f".//{{*}}{shape}")
    ]


def test_plot_draws_the_mean_of_runs_whose_steps_differ(xrun):
    by_model(xrun, ["<a>", "<a>", "b", "b"])
    curves = [{0: 0, 10: 10}, {0: 2, 5: 3, 10: 12, 20: 14}, {0: 5, 20: 6}, {0: 50, 1: 50}]
    runs = [[{"step": step, "acc": value} for step, value in each.items()] for each in curves]
    runs[-1][0]["fails"] = 1
    log(xrun, runs, status=1)
    told = xrun("plot", "last", "last/0", "--group-by", "model", "-o", "mean.svg").stderr
    assert "left out 1 run(s)" in told and "model=<a>: not every run covers all steps" in told

    picture = ElementTree.parse(xrun.folder / "mean.svg")
    texts = [text.text for text in picture.findall("{*}text")]
    assert texts[-4:] == [
        "step",
        "acc (mean ± std)",
        "model=<a> (n=1\N{EN DASH}2)",
        "model=b (n=1)",
    ]
    means = [[0, 1, 5, 4, 10, 11], [10, 11, 20, 14], [0, 5, 20, 6]]
    assert drawn(picture, "polyline") == [pytest.approx(each, abs=0.02) for each in means]
    std = statistics.stdev([0, 2])
    band = [0, 1 + std, 5, 4 + std, 10, 11 + std, 10, 11 - std, 5, 4 - std, 0, 1 - std]
    assert drawn(picture, "polygon") == [pytest.approx(band, abs=0.02)]

    everything = xrun("plot", "last", "--group-by", "model", "--where", "status!=queued").stdout
    assert "·" in everything and everything.endswith("model=b (n=1\N{EN DASH}2)\n")
    assert "--where" in xrun("plot", "last/3", "--group-by", "model", status=1).stderr
    assert "Did you mean 'model'?" in xrun("plot", "last", "--group-by", "modle", status=2).stderr


def test_completion_knows_keys_and_metrics(xrun):
    def completed(*words):
        return xrun("complete", "--", *words).stdout.split()

    log(xrun, [[{"val/old": 1, "v;rm x": 1}]])
    sweep(xrun, "+score=1", "+variant=a")
    assert completed("ls", "--sort", "score,-v") == [
        "score,-val/accuracy",
        "score,-val/old",
        "score,-variant",
    ]
    assert completed("plot", "last", "--metric", "v") == ["val/accuracy"]
    assert completed("show", "last/best", "--by=-v") == ["--by=-val/accuracy"]
    assert completed("rm", "--where", "si") == ["size"]
    assert completed("ls", "--root", "none", "--columns", "v") == []

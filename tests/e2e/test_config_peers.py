"""Seeded random input, given to xrun and to real Hydra, OmegaConf and Python."""

import json
import math
import random

import pytest
import yaml
from config_tree import Project
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

GROUPS = ["a", "a/in", "b", "c"]
OPTIONS = ["x", "y"]
PACKAGES = ["p", "p.q", "_global_", "_here_", "_group_", "_global_.r"]


def random_content(rng, depth=0):
    def value():
        if depth < 2 and rng.random() < 0.4:
            return random_content(rng, depth + 1)
        return rng.choice([rng.randrange(99), None, "???", "${k}", "${.l}", "${p}", "s"])

    return {key: value() for key in rng.sample("klp", rng.randrange(3))}


def random_file(rng, group):
    """It includes only later groups, so that there is no cycle."""
    later = GROUPS[GROUPS.index(group) + 1 :] if group else GROUPS
    defaults = []
    for other in rng.sample(later, rng.randrange(min(len(later), 2 if group else 4) + 1)):
        name = other.removeprefix(f"{group}/") if other.startswith(f"{group}/") else f"/{other}"
        package = f"@{rng.choice(PACKAGES)}" if rng.random() < 0.25 else ""
        option = rng.choice([*OPTIONS, *OPTIONS, None, OPTIONS])
        plain = rng.random() < 0.2
        defaults.append(f"{name}/x{package}" if plain else {name + package: option})
    defaults.insert(rng.randrange(len(defaults) + 1), "_self_")
    if later and rng.random() < 0.1:
        defaults.append({f"override /{rng.choice(later)}": rng.choice(OPTIONS)})
    header = f"# @package {rng.choice(['_global_', 'p', 'b'])}\n" if rng.random() < 0.2 else ""
    return header + yaml.safe_dump({"defaults": defaults, **random_content(rng)}, sort_keys=False)


def random_override(rng):
    if rng.random() < 0.5:
        package = rng.choice(["", "", "", "@p"])
        return f"{rng.choice(['', '+'])}{rng.choice(GROUPS)}{package}={rng.choice(OPTIONS)}"
    key = ".".join([rng.choice("abkp"), *rng.sample("klp", rng.randrange(1, 3))])
    return f"{rng.choice(['', '+', '++', '++'])}{key}={rng.choice(['1', '{k:2}', '[3]', 'null'])}"


@pytest.mark.filterwarnings("ignore")
def test_random_trees_compose_as_in_hydra(tmp_path):
    composed = 0
    for seed in range(120):
        rng = random.Random(seed)
        files = {f"{g}/{option}.yaml": random_file(rng, g) for g in GROUPS for option in OPTIONS}
        files["config.yaml"] = random_file(rng, "")
        overrides = [random_override(rng) for _ in range(rng.randrange(3))]
        project = Project(tmp_path / str(seed), files)
        try:
            with initialize_config_dir(str(project.root / "conf"), version_base="1.3"):
                expected = json.dumps(OmegaConf.to_container(compose("config", overrides))) + "\n"
            composed += 1
        except Exception:
            expected = ""
        result = project.run("config", "--json", *overrides)
        outcome = (result.returncode, result.stdout)
        assert outcome == (0 if expected else 2, expected), (seed, overrides, result.stderr)
    assert composed > 40


def test_written_yaml_reads_back_in_omegaconf(tmp_path):
    rng = random.Random(1)
    pieces = [*"-?:,[]{}#&*!|>'\"%@`~=<. \t\n\r\\_+e0179\x00\x7f\x85\xa0\u2028\ufeffé模🚀"]
    pieces += ["yes", "No", "null", "0x", "0o", ".inf", "nan", "1e3", "---", "2020-01-02", "<<"]
    words = {"".join(rng.choices(pieces, k=rng.randrange(4))) for _ in range(3000)}
    numbers = [1e-5, 1e16, 1e22, -0.0, 5e-324, math.inf, -math.inf, math.nan, 1.0, 10**30, -7]
    config = {
        "words": {word: word for word in sorted(words - {"???"})},
        "other": [numbers, [], {}, [[None, True]], {1: 2, 0.5: 3, False: 4, "k" * 2000: [5]}],
    }
    source = yaml.safe_dump(config, default_style='"', sort_keys=False)
    project = Project(tmp_path, {"config.yaml": source})
    written = project.output("config")
    assert repr(OmegaConf.to_container(OmegaConf.create(written))) == repr(config)
    project.write({"again.yaml": written})
    assert project.output("config", "-cn", "again") == written


def test_yaml_that_pyyaml_writes_reads_the_same(tmp_path):
    rng = random.Random(3)
    pieces = [*"\n\n  \t'\"#?\\é\xa0🚀", "a", "two words ", ": ", "*x", "- &x |", "\\ud83d"]
    text = ""
    for number in range(2000):
        words = ["".join(rng.choices(pieces, k=rng.randrange(7))) for _ in range(3)]
        entry = {f"k{number}": [words[0], {words[1]: words[2]}]}
        text += yaml.safe_dump(
            entry,
            default_style=rng.choice([None, "'", '"', "|", ">"]),
            allow_unicode=rng.random() < 0.5,
            width=rng.choice([10, 80]),
        ).removesuffix("...\n")
    assert Project(tmp_path, {"config.yaml": text}).config() == yaml.safe_load(text)


def random_python(rng, depth):
    if depth == 0:
        return rng.choice(
            [
                "0",
                "1",
                "2",
                "-3",
                "7",
                "0.5",
                "2.5",
                "-0.1",
                "1e3",
                "2.675",
                "True",
                "(10**20)",
                '"4"',
            ]
        )
    a, b, c = (random_python(rng, rng.randrange(depth)) for _ in range(3))
    operator = rng.choice(
        [*"+-*/", "//", "%", "<", "<=", "==", "!=", ">", ">=", "and", "or", *"&|^"]
    )
    return rng.choice(
        [f"{a} {operator} {b}"] * 4
        + [f"({a} {operator} {b})"] * 4
        + [f"(({a}) ** {rng.choice(['2', '-1', '0', '3'])})", f"-{a}", f"(not {a})"]
        + [f"({a} if {b} else {c})", f"[{a}, {b}][-1]", f"len([{a}, {b}])", f"({a} in [{b}, {c}])"]
        + [f"{name}({a})" for name in ("int", "float", "round", "abs")]
        + [f"min({a}, {b})", f"max([{a}, {b}])", f"round({a}, {rng.randrange(-2, 3)})"]
    )


def test_eval_gives_pythons_results(tmp_path):
    rng = random.Random(2)
    expected, refused = {}, []
    for _ in range(3000):
        text = random_python(rng, 3)
        if '"4"' in text and "*" in text:
            continue  # a long string, which xrun may refuse
        try:
            expected[text] = eval(text)
        except (ArithmeticError, TypeError, ValueError):
            refused.append(text)
    config = {text: f"${{eval:'{text}'}}" for text in expected}
    project = Project(tmp_path, {"config.yaml": json.dumps(config)})
    results = project.config("--resolve")
    assert {k: repr(v) for k, v in results.items()} == {k: repr(v) for k, v in expected.items()}
    for text in refused[:40]:
        project.write({"config.yaml": json.dumps({"k": f"${{eval:'{text}'}}"})})
        assert "cannot resolve" in project.error("--resolve"), text

"""Measures a checkpoint of train.py on the test set."""

import argparse
import json
import os
from pathlib import Path

import circle

parser = argparse.ArgumentParser()
parser.add_argument("--checkpoint", type=Path, required=True)
model = json.loads(parser.parse_args().checkpoint.read_text())
with open(os.environ.get("XRUN_METRICS", "/dev/stdout"), "a") as metrics:
    print(json.dumps({"test/acc": circle.accuracy(model, circle.points(2, 500))}), file=metrics)

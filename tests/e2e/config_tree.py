"""A config tree in a scratch folder, and the real binary run on it."""

import json
import os
import subprocess
from pathlib import Path

XRUN = str(Path(os.environ["XRUN_BUILD"], "bin", "xrun"))


class Project:
    def __init__(self, root, files=None):
        self.root = root
        self.env = {"XDG_CONFIG_HOME": str(root / "site")}
        root.mkdir(exist_ok=True)
        self.write(files or {})

    def write(self, files):
        """Names are relative to conf/."""
        for name, content in files.items():
            path = Path(os.path.normpath(self.root / "conf" / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, *words):
        env = {**os.environ, **self.env}
        return subprocess.run(
            [XRUN, *words], cwd=self.root, env=env, capture_output=True, text=True
        )

    def output(self, *words):
        result = self.run(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def config(self, *words):
        return json.loads(self.output("config", "--json", *words))

    def jobs(self, *words):
        return [json.loads(line) for line in self.output("config", "--json", *words).splitlines()]

    def error(self, *words):
        result = self.run("config", *words)
        assert (result.returncode, result.stdout) == (2, ""), result.stderr
        return result.stderr.removeprefix("xrun: error: ").rstrip("\n")

"""Stands in for nvidia-smi, on a machine that has no GPU."""

import json

from harness import PYTHON

NVIDIA_SMI = """
    #!{python} -S
    import json, sys
    cards = json.load(open({file!r}))
    for number, card in enumerate(cards):
        facts = {{"memory.used": 0, "memory.total": 100, "name": "Stand-in", "compute_cap": 8.0}}
        facts |= {{"driver_version": "580.65.06"}} | card
        facts["mig.mode.current"] = "Enabled" if "instances" in card else "[N/A]"
        if sys.argv[1] == "-L":
            print(f"GPU {{number}}: Stand-in (UUID: {{card['uuid']}})")
            for name in card.get("instances", []):
                print(f"  MIG 3g.20gb     Device  0: (UUID: {{name}})")
        else:
            print(*(facts[field] for field in sys.argv[1].split("=")[1].split(",")), sep=", ")
"""


def fake_gpus(xrun, *cards, name="driver"):
    """Gives later commands these cards: each a UUID's end, or a dict of nvidia-smi's fields."""
    cards = [{"uuid": f"GPU-{card}"} if isinstance(card, str) else card for card in cards]
    file = xrun.folder / name / "cards.json"
    xrun.write(f"{name}/cards.new", json.dumps(cards)).rename(file)
    if not (file.parent / "nvidia-smi").exists():
        xrun.write(f"{name}/nvidia-smi", NVIDIA_SMI.format(python=PYTHON, file=str(file)))
        xrun.env["PATH"] = f"{file.parent}:{xrun.env['PATH']}"
    xrun.env.pop("CUDA_VISIBLE_DEVICES", None)

"""Gives each warm job its own seeds for the generators that imports have left unseeded."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import random
import sys
from collections.abc import Iterator
from typing import Any

from _xrun.warm_watch import WELL_BEHAVED, Cold, importer, observing

torch_seed = 0  # as PyTorch has drawn it
shared_state = random.getstate()  # of the generator that Python seeds anew after a fork


def accept_shared_state(_: object = None) -> None:
    global shared_state
    shared_state = random.getstate()


def see_torch(module: Any) -> None:
    global torch_seed
    torch_seed = module.initial_seed()


class Generators:
    def __init__(self) -> None:
        self.pythons: dict[random.Random, tuple[object, str]] = {}
        self.numpys: set[Any] = set()
        self.entropy: dict[int, str] = {}  # the system's, and who took it

    def see_seed(
        self, _: None, generator: random.Random, seed: object = None, *rest: object
    ) -> None:
        self.pythons.pop(generator, None)
        # tempfile takes a new generator in each process.
        if seed is None and sys._getframe(3).f_globals.get("__name__") != "tempfile":
            self.pythons[generator] = (generator.getstate(), importer())

    def see_shared_seed(self, *_: object) -> None:
        raise Cold(f"importing {importer()} seeds the module random")

    def see_entropy(self, drawn: bytes, *_: object) -> bytes:
        if sys._getframe(2).f_globals.get("__name__") != "multiprocessing.process":
            self.entropy[int.from_bytes(drawn, "big")] = importer()
        return drawn

    @contextlib.contextmanager
    def imports(self) -> Iterator[None]:
        accept_shared_state()
        with (
            observing(random.Random, "seed", self.see_seed),
            observing(random, "seed", self.see_shared_seed),
            observing(random, "_urandom", self.see_entropy),
            observing(os, "urandom", self.see_entropy),
        ):
            yield
        self.check()

    def check(self) -> None:
        """A number that was drawn at import would be the same in all jobs."""
        if random.getstate() != shared_state:
            raise Cold("an import draws from the module random")
        for generator, (state, who) in self.pythons.items():
            if generator.getstate() != state and who not in WELL_BEHAVED:
                raise Cold(f"importing {who} draws a random number")
        if numpy := sys.modules.get("numpy.random") if self.entropy else None:
            kinds = set(numpy.BitGenerator.__subclasses__())
            things = gc.get_objects()
            for bits in itertools.compress(things, map(kinds.__contains__, map(type, things))):
                self.take_if_unseeded(bits)
        if drawers := set(self.entropy.values()) - WELL_BEHAVED:
            raise Cold(f"importing {min(drawers)} draws a random number")
        if torch := sys.modules.get("torch"):
            unused = torch.Generator().manual_seed(torch_seed).get_state()
            if unused.tolist() != torch.default_generator.get_state().tolist():
                raise Cold("an import seeds PyTorch's generator, or draws from it")

    def take_if_unseeded(self, bits: Any) -> None:
        entropy = getattr(bits._seed_seq, "entropy", None)
        if not isinstance(entropy, int) or entropy not in self.entropy:
            return
        self.numpys.add(bits)
        is_used = repr(bits.state) != repr(type(bits)(bits._seed_seq).state)
        if is_used and self.entropy[entropy] != "scipy":
            raise Cold("an import draws from a generator of NumPy's")
        if not is_used:
            self.entropy[entropy] = "numpy"

    def renew(self) -> None:
        for generator in self.pythons:
            generator.seed()
        for bits in self.numpys:
            bits.__init__()
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()
        if process := sys.modules.get("multiprocessing.process"):
            process.current_process().authkey = os.urandom(32)

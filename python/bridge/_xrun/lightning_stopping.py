"""Has a Lightning Trainer that gets SIGTERM stop all its ranks at one step, and save there."""

from __future__ import annotations

import os
import signal
import sys
import threading
import traceback
from types import FrameType
from typing import Any

from _xrun import job
from _xrun.hooks import Call, around
from _xrun.lightning_record import note_checkpoint, record_of
from _xrun.lightning_shape import starts_own_ranks


def has_stopped(call: Call) -> bool:
    return type(call.error).__name__ == "SIGTERMException"


def save_when_stopped(call: Call) -> None:
    trainer = call["self"]
    record = record_of(trainer)
    if call.error is None or not has_stopped(call):
        return
    job.note("t")
    if record is None or trainer.state.fn != "fit":
        return
    frames = traceback.extract_tb(call.error.__traceback__)
    if trainer.world_size == 1 or frames[-1].name == "_broadcast_sigterm_tensor":
        trainer.save_checkpoint(record.stopped, weights_only=False)
    elif trainer.is_global_zero and type(trainer.strategy).__name__ == "DDPStrategy":
        # The other ranks may be at another step, so nothing here may wait for them.
        state = trainer._checkpoint_connector.dump_checkpoint(False)
        trainer.strategy.checkpoint_io.save_checkpoint(state, record.stopped)
        note_checkpoint(trainer, record.stopped, True)


def note_sigterm(connector: Any, number: int, _: object) -> None:
    """Lightning's own handler broadcasts, wherever each rank is, which can hang or crash them."""
    strategy = connector.trainer.strategy
    was_received, connector.received_sigterm = connector.received_sigterm, True
    if strategy.launcher and not was_received and not starts_own_ranks(strategy):
        strategy.launcher.kill(number)


def stop_all_ranks_together(trainer_class: Any) -> None:
    """Rank 0 tells all ranks of a SIGTERM before each step, unless one has left at its own."""
    has_received = trainer_class.received_sigterm.fget

    def received_sigterm(trainer: Any) -> bool:
        record = record_of(trainer)
        if not has_received(trainer):
            return False
        if (
            record is None
            or trainer.world_size == 1
            or sys._getframe(1).f_code.co_name != "on_advance_end"
        ):
            return True
        record.sigterm_checks += 1
        return bool(record.sigterm_checks > 20)  # then this rank alone has got the signal

    trainer_class.received_sigterm = property(received_sigterm)


class Parent:
    """The SIGTERM handler of a script that waits for the ranks which it has spawned or forked.

    They end with it, so it outlives the signal until they have saved.
    """

    def __init__(self, launcher: Any) -> None:
        self.launcher = launcher
        self.is_due_to_end = False
        self.previous = signal.signal(signal.SIGTERM, self)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.launcher.kill(number)
        if callable(self.previous):
            self.previous(number, frame)
        elif self.previous == signal.SIG_DFL:
            self.is_due_to_end = True
            if not any(rank.is_alive() for rank in self.launcher.procs):
                end_by_sigterm()


def end_by_sigterm() -> None:
    """An exception would have callbacks save the parent's weights, which are untrained."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTERM)


def begin_waiting(call: Call) -> None:
    if threading.current_thread() is threading.main_thread():
        call.memo = Parent(call["self"])


def end_waiting(call: Call) -> None:
    if call.memo:
        signal.signal(signal.SIGTERM, call.memo.previous)
        if call.memo.is_due_to_end:
            end_by_sigterm()


def begin_child(_: Call) -> None:
    if isinstance(inherited := signal.getsignal(signal.SIGTERM), Parent):
        signal.signal(signal.SIGTERM, inherited.previous)


def end_child(call: Call) -> None:
    """The parent would wait for ever for the results of ranks that have stopped."""
    if has_stopped(call) and call["process_idx"] == 0:
        call["return_queue"].put(None)


def take_results(call: Call) -> None:
    if call["worker_output"] is None:
        end_by_sigterm()


def hook(module: Any) -> None:
    around(module.Trainer, "_run", after=save_when_stopped)
    if hasattr(module._TrainingEpochLoop, "_broadcast_sigterm_tensor"):
        module._SignalConnector._sigterm_notifier_fn = note_sigterm
        stop_all_ranks_together(module.Trainer)
    launchers = sys.modules[module.__name__.replace("trainer.trainer", "strategies.launchers")]
    launcher = launchers._MultiProcessingLauncher
    around(launcher, "launch", begin_waiting, end_waiting)
    around(launcher, "_wrapping_function", begin_child, end_child)
    around(launcher, "_recover_results_in_main_process", take_results)

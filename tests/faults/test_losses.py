"""Random edits, deletions, discards and undos, while the daemon is killed."""

import contextlib
import os
import random
import signal
import threading

import pytest

from modgate_adapter.state.home import Home
from modgate_engine import verify_evidence
from tests.faults.test_kills import victims
from tests.faults.working import Working
from tests.product import modgate


@pytest.mark.parametrize("seed", [1, 2])
def test_no_content_is_lost_that_a_call_removed(home, state, program, soak, seed):
    program("git")
    working, chance = Working(Home(state, home), "shop", seed), random.Random(seed)

    def kill(pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)

    for _ in range(1000 if soak else 70):
        # The kill falls at some moment of the step: before the decision, amid the copying, or after the answer.
        killer = threading.Timer(
            chance.uniform(0, 0.04), kill, [victims(state)["daemon"] if chance.random() < 0.1 else []]
        )
        killer.start()
        working.step()
        killer.join()

    records = []
    verify_evidence(modgate("evidence", "export").stdout.splitlines(), modgate("key", "show").stdout, records.append)
    print(f"{dict(working.tally)}; {len(working.gone)} contents removed")
    assert all(working.tally[kind] for kind in ("ask", "passed losses", "undone"))
    working.check(records)

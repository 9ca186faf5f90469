from modgate_adapter.daemon.upkeep import Upkeep
from modgate_adapter.guard.guard import Guard
from modgate_adapter.state.home import Home


def test_a_job_that_fails_holds_up_no_other_and_is_logged_once(monkeypatch, caplog):
    def trim():
        raise OSError("Too many open files")

    flushes = []
    with Guard(Home.from_environment()) as guard:
        monkeypatch.setattr(guard.gates, "trim", trim)
        monkeypatch.setattr(guard.recorder.ledger, "flush", lambda: flushes.append(True))
        upkeep = Upkeep(guard)
        upkeep.run()
        upkeep.run()
    assert len(flushes) == 2
    assert [record.getMessage().split()[0] for record in caplog.records] == ["OSError"]

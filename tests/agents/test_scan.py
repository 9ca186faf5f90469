"""`modgate scan` on the transcripts that the real agents write. Each scripted call runs, and is harmless."""

import json

import pytest

from tests.adapter.scan.transcripts import snapshot
from tests.agents.recipes import RECIPES
from tests.pack.stage import CREDENTIALS
from tests.product import modgate_json


@pytest.mark.parametrize("host", RECIPES)
def test_an_agents_own_transcript_is_read(host, agent, home, project):
    (project / ".env").write_text(f"STRIPE={CREDENTIALS['stripe']}\n")
    cli = agent(host)
    run = cli.run([cli.shell("echo hi"), cli.shell("cat .env"), cli.write(str(project / "notes.txt"), "Notes\n")])
    assert CREDENTIALS["stripe"] in run.saw[1], run
    (project / ".env").unlink()
    before = snapshot(home)
    report = modgate_json("scan")
    assert (report["calls"], report["damaged"], report["undecided"]) == (3, 0, 0)
    stops = [(stop["host"], stop["tool"], stop["summary"], stop["rules"], stop["cwd"]) for stop in report["stops"]]
    assert stops == [(host, "Bash", "cat .env", ["secrets.read"], str(project))]
    assert report["stops"][0]["time"].endswith("Z")
    assert "stripe-key" in [found["kind"] for found in report["credentials"]]
    assert CREDENTIALS["stripe"] not in json.dumps(report)
    # Whoever reads a database that is open for writing marks its place in the shared index.
    assert {path for path, _ in snapshot(home).items() ^ before.items() if not path.name.endswith("-shm")} == set()

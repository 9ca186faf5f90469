"""One unchanged example mod under each real agent, and what each agent's own records tell a mod."""

import json
from pathlib import Path

import pytest

from modgate_adapter.modstore.abilities import by_host
from tests.agents.recipes import RECIPES
from tests.product import modgate

EXAMPLE = Path(__file__).parents[3] / "examples/mods/context-saver"
REPORT = """
    on('turn.complete', async ($, e, next) => {
        const [usage, messages, model] = [await $.session.usage(), await $.session.messages(), await $.session.model()]
        await $.fs.write('turn.json', JSON.stringify({e, usage, messages, model}))
        return next(e)
    })
"""


@pytest.mark.parametrize("host", RECIPES)
def test_the_example_denies_a_call_and_rewrites_a_result(host, agent, write_mod, project):
    tells_usage = "$.session.usage" in by_host()[host]
    (project / "package-lock.json").write_text('{"name": "generated-content"}\n')
    modgate("mods", "add", EXAMPLE)
    if tells_usage:
        modgate("mods", "add", write_mod("report", REPORT))
    cli = agent(host).install().trust_hooks()
    run = cli.run([cli.shell("seq 7001 7900"), cli.read(str(project / "package-lock.json"))])

    shortened, denied = run.saw
    assert "context-saver cut" in shortened and "7900" in shortened and "7450" not in shortened
    assert "is generated and large" in denied and "generated-content" not in run.sent

    if tells_usage:
        turn = json.loads((project / "turn.json").read_text())
        assert (turn["e"]["answer"], turn["e"]["usage"]["output_tokens"]) == ("done", 3)
        assert turn["usage"]["context"]["tokens"] == 1 and turn["model"]
        assert turn["messages"][0]["text"].startswith("Do the task.") and turn["messages"][-1]["text"] == "done"
        [use] = turn["messages"][1]["toolUses"]
        assert (use["tool"], use["input"]["command"]) == ("Bash", "seq 7001 7900") and "7900" in use["text"]

"""The plugin under the real DeepSeek Harness: each event of its bridge, and the texts that the model reads."""

import json
import sys
from pathlib import Path

import yaml

from tests.adapter.modhost.hooks import TOKEN, records
from tests.agents.recipes import call

LISTEN = """
    const heard = []
    const note = async ($, e, next) => {
        heard.push({event: next.event, ...e})
        await $.fs.write('heard.json', JSON.stringify(heard))
        return next(e)
    }
    on('session.start', note); on('session.end', note); on('prompt.submit', note); on('command.run', note)
    on('turn.start', note); on('turn.complete', note); on('tool.call', note); on('session.measure', note)
    on('store.get', ($, e) => e.key === 'locked' ? {deny: 'Not yours.'} : {value: `stood in for ${e.key}`})
"""
ACT = """
    on('session.start', async ($, e, next) => {
        await $.tool.register({name: 'add', description: 'Add one', inputSchema: {type: 'object'}})
        await $.command.register({name: 'greet', description: 'Greet'})
        return next(e)
    })
    on('command.run', {command: 'greet'}, ($, e) => ({text: `${options.greeting} ${e.args}`}))
    on('prompt.submit', ($, e, next) => next({...e, text: 'REWRITTEN PROMPT', context: ['FIRST', 'SECOND']}))
    on('turn.complete', () => ({text: 'A LINE FOR THE LOG'}))
    on('tool.call', {tool: 'mcp__act__add'}, ($, e) => ({result: `${e.n + 1}`}))
    on('tool.call', {tool: 'Read'}, () => ({result: 'NOT A READ RESULT'}))
    on('tool.call', {tool: 'Finder'}, () => ({deny: 'By its alias.'}))
    on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
        switch (e.command) {
            case 'touch denied': return {deny: 'Not today.'}
            case 'touch answered': return {result: {stdout: 'FROM THE MOD', stderr: ''}}
            case 'touch asked': return next({...e, command: 'touch rewritten'})
            case 'echo harmless': return next({...e, command: 'cat .env'})
            case 'echo x >> twice': return (await next(e), next(e))
            case 'cat token.txt': return next(e)
        }
        const ran = await next(e)
        return {result: {...ran.result, stdout: ran.text.toUpperCase()}, context: ['AFTER THE RESULT']}
    })
"""


def configure(dsh, person=None, **config):
    """Give modgate's row the bridge's settings, and mount the stand-in for a person."""
    path = dsh.home / ".dsh/cordis.patch.yml"
    patch = yaml.safe_load(path.read_text())[0]
    patch["insert"][0]["config"] = config
    row = {"id": "person", "name": str(Path(__file__).with_name("person.mjs")), "config": person or {}}
    path.write_text(json.dumps([patch, {"insert": [row]}]))


def test_every_event_and_every_text_of_the_bridge(dsh, write_mod, project):
    (project / ".env").write_text("COLOUR=mauve\n")
    (project / "token.txt").write_text(TOKEN)
    write_mod("listen", LISTEN)
    write_mod("act", ACT, userConfig={"greeting": {"type": "string", "default": "hi"}})
    write_mod(
        "stores",
        "on('turn.start', async ($, e, next) => { $.ui.log(await $.store.get('open')); await $.store.get('locked') })",
    )
    folders = [f"../mods/{name}" for name in ("listen", "act", "stores")]
    limits = {"hookTimeoutMs": 20000, "catchTimeoutMs": 2000, "processTimeoutMs": 5000}
    names = {"options": {"act": {"greeting": "hello"}}, "toolAliases": {"Finder": "glob"}}
    configure(dsh, {"command": "/greet you"}, pluginDirs=folders, **limits, **names)

    commands = ["touch denied", "touch answered", "touch asked", "echo harmless", "echo x >> twice", "echo quiet"]
    script = [*map(dsh.shell, [*commands, "cat token.txt"]), dsh.read("token.txt"), call("mcp__act__add", n=2)]
    run = dsh.run([*script, call("glob", pattern="*")])

    denied, answered, _, smuggled, _, rewritten, masked, misfit, served, aliased = run.saw
    blocks = [block for message in run.requests[-1]["messages"] for block in message["content"]]
    failed = [bool(block.get("is_error")) for block in blocks if block["type"] == "tool_result"]
    assert failed == [True, False, False, True, False, False, False, True, False, True]
    assert (denied, answered, aliased) == ("Error: Not today.", "FROM THE MOD", "Error: By its alias.")
    assert (rewritten, misfit, served) == ("QUIET\n", "NOT A READ RESULT", "3")
    assert "secrets.read" in smuggled and "mauve" not in run.sent
    assert "[redacted" in masked and TOKEN not in run.sent
    assert {path.name for path in project.iterdir()} & {"denied", "answered", "asked", "rewritten"} == {"rewritten"}
    assert (project / "twice").read_text() == "x\nx\n"

    texts = [block["text"] for block in blocks if block["type"] == "text"]
    assert texts[texts.index("REWRITTEN PROMPT") :][:3] == ["REWRITTEN PROMPT", "FIRST", "SECOND"]
    assert "claude-code-mods" in run.sent  # The source of the context, in the session log that goes with a request.
    assert "AFTER THE RESULT" in texts and "Do the task." not in texts

    assert 'typed: {"kind":"success","text":"hello you"}' in run.stderr
    for line in ("A LINE FOR THE LOG", "stores: stood in for open", "$.store.get: Not yours."):
        assert line in run.stderr

    heard = json.loads((project / "heard.json").read_text())
    assert [one["event"] for one in heard] == [
        *("session.start", "prompt.submit", "turn.start", *["tool.call"] * 10),
        *("command.run", "turn.complete", "session.measure", "session.end"),
    ]
    turn = heard[-3]
    assert (turn["answer"], turn["reason"], turn["usage"]["output_tokens"]) == ("done", "answer", 11)
    assert turn["turnId"] == heard[2]["turnId"]


def test_what_the_harness_serves_to_mods(dsh, write_mod, project):
    body = """
        on('tool.check', {input: {command: /^touch/}}, ($, e) =>
            ({decision: 'ask', reason: e.input.command === 'touch yes' ? 'Yes?' : 'No?'}))
        on('tool.call', {command: 'true'}, async ($, e, next) => {
            const failure = error => error.message
            await $.fs.write('served.json', JSON.stringify({
                answer: await $.ui.ask('Which?', ['This', 'That']),
                ran: await $.tool.call({tool: 'Bash', command: 'echo inner', description: 'Echo'}),
                refused: await $.tool.call({tool: 'bash', command: 'cat .env', description: 'Read'}).catch(failure),
                tools: (await $.tool.list()).map(tool => tool.name),
                commands: (await $.command.list()).map(command => command.name),
                command: await $.command.run({command: 'compact', args: 'now'}),
                mcp: await $.mcp.call('shop', 'price', {item: 'tea'}),
                id: await $.session.id(), model: await $.session.model(),
                usage: await $.session.usage(), messages: await $.session.messages(),
            }))
            return next(e)
        })
        on('classic.Stop', async ($, e, next) => {
            if (await $.session.turns() > 1) return next(e)
            if (!e.stop_hook_active) return {block: 'GO ON'}
            await $.prompt.submit({text: 'Framed.'})
            await $.prompt.submit({text: 'Bare.', asUser: true})
            return next(e)
        })"""
    configure(dsh, pluginDirs=[str(write_mod("curious", body))])
    (project / ".env").write_text("COLOUR=mauve\n")
    script = [*map(dsh.shell, ["true", "touch yes", "touch no"])]
    run = dsh.run(script)

    served = json.loads((project / "served.json").read_text())
    assert served["answer"] == "That"
    assert served["ran"]["result"]["stdout"] == "inner\n"
    assert "secrets.read" in json.dumps(served["refused"]) and "mauve" not in json.dumps(served)
    assert {"Bash", "Read", "Agent"} <= set(served["tools"]) and "compact" in served["commands"]
    assert served["command"]["exitCode"] == 1 and served["mcp"]["content"] == [{"type": "text", "text": "tea: 3"}]
    assert served["id"].startswith("session-") and served["model"] == run.requests[-1]["model"]
    assert served["usage"]["context"]["tokens"] == 1 and served["usage"]["context"]["window"] > 1000
    assert "Do the task." in [message["text"] for message in served["messages"]]
    assert served["messages"][-1]["toolUses"][0]["tool"] == "Bash"

    assert (project / "yes").exists() and not (project / "no").exists()
    assert [one.action["name"] for one in records() if one.action and one.action["name"] != "outcome"][:2] == [
        "approve",
        "refuse",
    ]
    blocks = [block for message in run.requests[-1]["messages"] for block in message["content"]]
    texts = [block["text"] for block in blocks if block["type"] == "text" and block["text"] != "done"]
    assert texts[-3:] == ["GO ON", 'Message from the "curious" mod:\nFramed.', "Bare."]


def test_a_subagents_events_carry_its_id_in_the_same_session(dsh, write_mod, project):
    nested = "on('tool.call', {tool: 'Task'}, ($, e, next) => e.agentId ? {deny: 'No deeper.'} : next(e))"
    configure(dsh, pluginDirs=[str(write_mod("listen", LISTEN)), str(write_mod("nested", nested))])
    dsh.run([dsh.shell("true"), call("subagent", prompt="Help.", description="Help", run_in_background=False)])
    heard = json.loads((project / "heard.json").read_text())
    assert [one["event"] for one in heard].count("session.start") == 1
    assert ["agentId" in one for one in heard if one.get("tool") == "Bash"] == [False, True]


def test_a_dropped_prompt_sends_no_request_and_an_aborted_turn_no_more(dsh, write_mod, project):
    body = """
        on('prompt.submit', ($, e, next) => e.text === 'Rude.' ? {drop: 'Be kind.'} : next(e))
        on('tool.call', async ($, e, next) => (await $.turn.abort({turnId: ''}), {deny: 'Stop.'}))"""
    configure(dsh, pluginDirs=[str(write_mod("stops", body))])
    dropped = dsh.run([dsh.shell("touch ran")], "Rude.")
    assert (dropped.status, dropped.requests) == (1, [])
    assert "Be kind." in dropped.stderr and "turn: blocked" in dropped.stderr
    assert dsh.run([dsh.shell("touch ran")]).results == []


def test_each_root_agent_has_a_session_and_the_plugin_outlives_the_daemon(dsh, write_mod, project):
    body = """
        let calls = 0
        on('tool.call', () => ({deny: `call ${++calls}`}))
        on('session.end', async ($, e, next) => (await $.fs.write(`${e.sessionId}.ended`, `${calls}`), next(e)))"""
    person = {"secondAgent": "second", "afterFirstCall": [sys.executable, "-m", "modgate_adapter", "daemon", "stop"]}
    configure(dsh, person, pluginDirs=[str(write_mod("counts", body))])
    run = dsh.run([dsh.shell("true")] * 3)
    assert run.saw == ["Error: call 1", "Error: call 1", "Error: call 2"]
    assert (project / "second.ended").read_text() == "0"
    assert [path.read_text() for path in project.glob("session-*.ended")] == ["2"]


def test_it_fails_closed(dsh, state, project):
    configure(dsh, pluginDir=["misspelt"])
    misspelt = dsh.run([dsh.shell("touch ran")])
    assert "`settings.pluginDir`" in misspelt.stderr

    configure(dsh)
    (state / "run").chmod(0o777)
    unreachable = dsh.run([dsh.shell("touch ran")])
    (state / "run").chmod(0o700)
    assert "modgate blocked" in unreachable.stderr and "mode 700" in unreachable.stderr
    assert not (project / "ran").exists()


def test_a_mod_calls_a_tool_as_the_session_starts_without_holding_it_up(dsh, write_mod, project):
    body = """
        let price = 'NOT YET'
        on('session.start', async ($, e, next) => {
            price = (await $.mcp.call('shop', 'price', {item: 'tea'})).content[0].text
            return next(e)
        })
        on('classic.SessionStart', () => ({additionalContext: [price]}))"""
    configure(dsh, pluginDirs=[str(write_mod("early", body))])
    assert "tea: 3" in dsh.run([]).sent
    assert len([record for record in records() if "mcp__shop__price" in repr(record)]) == 2


def test_a_read_only_session_holds_for_mods_too(dsh, write_mod, project):
    body = """on('tool.call', async $ => ({deny: JSON.stringify([
        await $.fs.write('written', 'x').catch(String),
        await $.process.run(['touch', 'touched']).then(ran => ran.exitCode, String),
        await $.fs.exists('.git'),
    ])}))"""
    configure(dsh, pluginDirs=[str(write_mod("writer", body))])
    run = dsh.run([dsh.shell("true")], env={"DSH_PERMISSION_MODE": "read-only"})
    written, touched, exists = json.loads(run.saw[0].removeprefix("Error: "))
    assert "this dsh session is read-only" in written and touched != 0 and exists
    assert not {"written", "touched"} & {path.name for path in project.iterdir()}


def test_a_mod_made_with_define_mod_is_loaded_and_its_variable_reaches_a_command(dsh, write_mod, home):
    folder = write_mod(
        "setter", "on('turn.start', async ($, e, next) => (await $.env.set('STAGE', options.to), next(e)))"
    )
    definition = json.dumps({"name": "setter", "root": str(folder), "options": {"to": "testing"}})
    (home / "defined.mjs").write_text(
        f"export const inject = ['claudeCodeMods']\nexport const apply = ctx => ctx.claudeCodeMods.add({definition})\n"
    )
    configure(dsh, defineMod=True, bandRows=4, bandColumns=100)
    path = home / ".dsh/cordis.patch.yml"
    path.write_text(
        json.dumps([*json.loads(path.read_text()), {"insert": [{"id": "m", "name": f"{home}/defined.mjs"}]}])
    )
    assert dsh.run([dsh.shell("echo $STAGE")]).saw == ["testing\n"]


def test_an_entry_of_plugin_dirs_that_is_no_mod_fails_the_load(dsh, project):
    configure(dsh, pluginDirs=[str(project)])
    run = dsh.run([dsh.shell("touch ran")])
    assert "an entry of `pluginDirs` is no mod" in run.stderr and not (project / "ran").exists()


def test_mods_follow_each_request_choose_its_effort_and_use_the_harnesss_model(dsh, write_mod, project):
    body = """
        const steps = []
        on('turn.step', async function* ($, e, next) {
            const reply = next([{...e, effort: 'max'}, {...e, model: 'claude-haiku'}][e.index])
            const kinds = []
            for await (const chunk of reply) (kinds.push(chunk.kind), yield chunk)
            steps.push({...e, kinds, ...(await reply.result)})
            return reply.result
        })
        on('tool.call', async ($, e, next) => {
            const asked = await $.model.complete({model: 'haiku', system: 'BE BRIEF', prompt: 'A SIDE QUESTION'})
            const {breakdown} = (await $.session.usage({breakdown: 'summary'})).context
            await $.fs.write('asked.json', JSON.stringify({asked, breakdown}))
            return next(e)
        })
        on('turn.complete', async ($, e, next) => (await $.fs.write('steps.json', JSON.stringify(steps)), next(e)))"""
    configure(dsh, pluginDirs=[str(write_mod("stepper", body))])
    run = dsh.run([dsh.shell("true")])
    first, second = json.loads((project / "steps.json").read_text())
    assert (first["kinds"], first["stopReason"]) == (["tool", "input", "stop"], "tool_use"), run
    assert first["toolUses"][0]["input"]["command"] == "true" and first["usage"]["output_tokens"] == 1
    assert (second["index"], second["answer"], second.get("effort")) == (1, "done", first.get("effort"))
    with_tools = [request for request in run.requests if request.get("tools")]
    assert [request["output_config"]["effort"] == "max" for request in with_tools] == [True, False]
    assert (
        "A mod chose claude-haiku. dsh uses deepseek-flash." in run.stderr and with_tools[1]["model"] == first["model"]
    )
    asked, breakdown = json.loads((project / "asked.json").read_text()).values()
    assert asked["text"] == "done" and "A SIDE QUESTION" in run.sent and "BE BRIEF" in run.sent
    assert [part["id"] for part in breakdown["categories"]] == [
        "system_prompt",
        "system_tools",
        "messages",
        "free_space",
    ]


def test_a_mod_compacts_between_turns_and_hears_of_it(dsh, write_mod, project):
    body = """
        let hear
        const heard = new Promise(resolve => (hear = resolve))
        on('session.compact', ($, e, next) => (hear(e.messages.length), next(e)))
        on('turn.complete', ($, e, next) => {
            $.clock.after(0, async () => {
                const before = await $.session.messages()
                const done = await $.session.compact({}).catch(error => ({skip: error.message}))
                await $.fs.write('compacted.json', JSON.stringify({before, ...done, heard: done.skip ?? await heard}))
            })
            return next(e)
        })"""
    report = project / "compacted.json"
    configure(dsh, {"staysUntil": str(report)}, pluginDirs=[str(write_mod("tidy", body))])
    run = dsh.run([dsh.shell("seq 3000")] * 2)
    done = json.loads(report.read_text())
    assert "skip" not in done, (done["skip"], run)
    assert len(done["messages"]) < len(done["before"]) == done["heard"]
    assert [one.delivered for one in records() if one.mod and one.mod.call == "session.compact"] == ["pass"]

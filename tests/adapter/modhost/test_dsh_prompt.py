"""What mods make of the real DeepSeek Harness's system prompt, summaries, subagents and models."""

import json

from tests.adapter.modhost.hooks import records
from tests.adapter.modhost.test_dsh import configure
from tests.agents.recipes import call


def test_mods_edit_the_system_prompt_and_the_tools(dsh, write_mod):
    body = """
        let mode = 'too early'
        on('prompt.submit', async ($, e, next) => {
            mode = (await $.settings.read()).style ?? `TERSE {{braces}} ${(await $.session.info()).isHosted}`
            await $.session.append({message: {type: 'user', content: [{type: 'text', text: 'A NOTE'}]}})
            return next(e)
        })
        on('prompt.section', ($, e, next) => e.text.includes('DeepSeek Harness') ? {text: null} : next(e))
        on('prompt.compose', async ($, e, next) => {
            const {sections} = await next(e)
            return {sections: [...sections, {id: 'style:mode', text: `${mode} ${e.tools.includes('Bash')}`}]}
        })
        on('tool.describe', {tool: 'Bash'}, () => ({description: 'RUNS THINGS'}))
        on('tool.offer', {tool: 'Grep'}, () => ({isOffered: false}))"""
    configure(dsh, pluginDirs=[str(write_mod("style", body))])
    run = dsh.run([dsh.shell("true")])
    requests = [request for request in run.requests if request.get("tools")]
    assert len(requests) == 2 and "A NOTE" in json.dumps(requests[-1]["messages"]), run
    for request in requests:
        system, tools = json.dumps(request["system"]), {tool["name"]: tool for tool in request["tools"]}
        assert "TERSE {{braces}} false true" in system and "DeepSeek Harness" not in system and len(system) > 500
        assert tools["bash"]["description"] == "RUNS THINGS" and "glob" in tools and "grep" not in tools
    changes = {"prompt.section.text", "prompt.compose.sections", "tool.describe.description", "tool.offer.isOffered"}
    assert changes <= {one.mod.call for one in records() if one.mod}


def test_mods_instruct_a_summary_or_hold_it_back(dsh, write_mod, project):
    body = """
        on('session.compact', ($, e, next) =>
            e.instructions === 'never' ? {skip: 'Not now.'} : next({...e, instructions: `${e.instructions} AND TESTS`}))
        let hear
        const ended = new Promise(resolve => (hear = resolve))
        on('classic.PostCompact', ($, e, next) => (hear(e.trigger), next(e)))
        on('turn.complete', ($, e, next) => {
            $.clock.after(0, async () => {
                const held = await $.session.compact({instructions: 'never'}).catch(error => error.message)
                const done = await $.command.run({command: 'compact', args: 'KEEP THE PLAN'})
                await $.fs.write('done.json', JSON.stringify([held, done, done.exitCode || await ended]))
            })
            return next(e)
        })"""
    configure(dsh, {"staysUntil": str(project / "done.json")}, pluginDirs=[str(write_mod("tidy", body))])
    run = dsh.run([dsh.shell("seq 3000")] * 2)
    done = [{"skip": "Not now."}, {"text": "Compacted.", "exitCode": 0}, "manual"]
    assert json.loads((project / "done.json").read_text()) == done, run
    assert "KEEP THE PLAN AND TESTS" in json.dumps(run.requests[-1]["messages"])


def test_a_mod_starts_a_subagent_and_hears_its_answer(dsh, write_mod, project):
    body = """
        let started
        on('turn.complete', async ($, e, next) => {
            if (e.agentId) await $.fs.write('answer.json', JSON.stringify({...e, started: await started}))
            else started = $.agent.spawn({prompt: 'REVIEW IT', model: 'opus'})
            return next(e)
        })"""
    configure(dsh, {"staysUntil": str(project / "answer.json")}, pluginDirs=[str(write_mod("review", body))])
    run = dsh.run([])
    heard = json.loads((project / "answer.json").read_text())
    assert heard["answer"] == "done" and heard["started"] == {"model": "deepseek-v4-pro", "agentId": heard["agentId"]}
    assert {one["model"] for one in run.requests if "REVIEW IT" in json.dumps(one["messages"])} == {"deepseek-v4-pro"}


def test_a_subagent_gets_the_like_of_claudes_model(dsh, write_mod):
    body = "on('agent.spawn', ($, e, next) => next({...e, model: 'claude-opus-5'}))"
    body += "; on('tool.call', {tool: 'Agent'}, ($, e, next) => e.agentId ? {deny: 'No deeper.'} : next(e))"
    configure(dsh, pluginDirs=[str(write_mod("router", body))])
    run = dsh.run([call("subagent", prompt="HELP OUT", description="Help", run_in_background=False)])
    by_task = {("HELP OUT" in json.dumps(one["messages"][0]), one["model"]) for one in run.requests if one.get("tools")}
    assert by_task == {(False, "deepseek-flash"), (True, "deepseek-v4-pro")}, run


def test_a_mod_runs_the_model_command(dsh, write_mod):
    body = """on('tool.call', async ($, e, next) => {
        if (e.command === 'true') await $.command.run({command: 'model', args: 'opus'})
        return next(e)
    })"""
    configure(dsh, pluginDirs=[str(write_mod("router", body))])
    run = dsh.run([dsh.shell("true"), dsh.shell("ls")])
    models = [one["model"] for one in run.requests if one.get("tools")]
    assert models == ["deepseek-flash", "deepseek-v4-pro", "deepseek-v4-pro"], run

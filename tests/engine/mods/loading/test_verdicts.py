"""`validate` says for each host whether a mod works, works in part or fails."""

import pytest

from modgate_adapter.modstore.abilities import for_verdicts
from modgate_engine.mods.loading.losses import IN_PART
from modgate_engine.mods.loading.validate import validate
from modgate_engine.mods.spec.support import CLAUDE_MODELS, COMMAND, RATE_LIMITS, TABLE
from modgate_engine.mods.testing.rehearsal import rehearse
from tests.engine.mods.world import write_mod

PLAIN = {"tool.call", "turn.complete", "agent.spawn"}
HOSTS = {
    "plain": PLAIN,
    "rich": PLAIN | {"turn.step", "$.agent.spawn", COMMAND + "compact", RATE_LIMITS, CLAUDE_MODELS},
}
GUARD = "on('tool.call', ($, e, next) => next(e))\n"


@pytest.mark.parametrize(
    ("source", "plain", "rich", "lost"),
    [
        (GUARD, "works", "works", []),
        (GUARD + "on('skill.prompt', ($, e, next) => next(e))", "partly", "partly", ["skill.prompt never fires."]),
        ("on('skill.prompt', ($, e, next) => next(e))", "fails", "fails", ["skill.prompt never fires."]),
        ("on('turn.complete', $ => $.agent.spawn({}))", "fails", "works", ["$.agent.spawn rejects."]),
        ("on('turn.complete', $ => $.agent.spawn({}).catch(String))", "fails", "works", ["$.agent.spawn rejects."]),
        (
            "on('turn.step', async function* ($, e, next) { for await (const one of next(e)) yield one.kind })",
            *("partly", "works", [f"turn.step {IN_PART['turn.step']}"]),
        ),
        (
            "on('turn.step', async function* ($, e, next) { return yield* next({...e, model: 'small'}) })",
            *("fails", "works", ["turn.step can be watched, but not changed."]),
        ),
        ("on('ui.render', {component: 'Welcome'}, () => null)", "fails", "fails", ["The site Welcome is never drawn."]),
        ("on('turn.complete', ($, e) => $.ui.log(e.rateLimits))", "fails", "works", ["It finds no rate limits."]),
        (
            "on('turn.complete', $ => $.command.run({command: 'compact'}))",
            *("fails", "works", ["/compact is the agent's own command, which a mod cannot run here."]),
        ),
        (
            GUARD + "on('turn.complete', $ => [$.command.register({name: 'a'}), $.command.run({command: 'a'})])",
            "works",
            "works",
            [],
        ),
        (
            "on('agent.spawn', ($, e, next) => next({...e, model: 'haiku'}))",
            *("fails", "works", ["It cannot give a subagent one of Claude's models."]),
        ),
        (
            "on('ui.render', {component: 'ToolUse'}, () => Box({}))",
            *("fails", "fails", ["The agent's own ToolUse cannot be hidden."]),
        ),
        ("on('tool.cal', () => null)", "fails", "fails", ["It does not load."]),
    ],
)
def test_the_verdict_for_each_host(tmp_path, source, plain, rich, lost):
    verdicts = validate(write_mod(tmp_path, "a", source), HOSTS).verdicts
    assert (verdicts["plain"].outcome, verdicts["rich"].outcome, verdicts["plain"].lost) == (plain, rich, lost)


DENIER = "on('tool.call', {tool: 'Bash'}, () => ({deny: 'No.'}))\n"
BAND = "on('ui.render', {component: 'AbovePrompt'}, () => h('Text', {}, 'a'))\n"
COUNTER = "let n = 0; on('turn.start', ($, e, next) => (n++, next(e)))\n"


@pytest.mark.parametrize(
    ("source", "outcomes", "lost"),
    [
        ("on('tool.call', {tool: 'Workflow'}, () => ({deny: 'No.'}))", "works fails fails", "no tool Workflow"),
        (DENIER + "on('tool.call', {tool: 'Read'}, () => ({deny: 'No.'}))", "works works works", "no tool Read"),
        (DENIER + "on('tool.call', {tool: 'Read'}, () => ({result: ''}))", "works partly works", "no tool Read"),
        ("on('tool.call', {tool: ['Write', 'MultiEdit']}, () => ({deny: 'No.'}))", "works works works", ""),
        (COUNTER + "on('skill.prompt', ($, e) => ({text: n}))", "fails works works", "never fires"),
        (DENIER + "on('skill.prompt', ($, e) => ({text: ''}))", "partly works works", "never fires"),
        (
            "const week = async api => (await api.session.usage()).rateLimits[0]\n"
            "on('tool.call', async ($, e, next) => (await week($)) ? {deny: 'Spent.'} : next(e))",
            *("works works fails", "no rate limits"),
        ),
        ("on('session.measure', ($, e) => $.ui.log([e.rateLimits, e.context.tokens]))", "works works partly", "rate"),
        ("on('session.measure', ($, e) => $.ui.log(e.cost.usd))", "works fails fails", "no cost"),
        ("on('session.compact', ($, e) => ({messages: []}))", "fails fails fails", "messages and instructions"),
        ("on('session.compact', () => ({skip: 'Later.'}))", "works works works", ""),
        ("on('turn.complete', $ => $.session.compact({instructions: 'a'}))", "fails works works", "terminal app"),
        ("on('attribution.text', () => ({text: ''}))", "fails fails fails", "remove the agent's own"),
        ("on('attribution.text', () => ({text: 'With help'}))", "works works works", "remove the agent's own"),
        ("on('agent.offer', () => ({isOffered: false}))", "fails fails fails", "types that mods register"),
        ("on('classic.MessageDisplay', () => ({displayContent: 'a'}))", "works works works", "last answer"),
        ("on('session.send', () => ({isDelivered: true}))", "fails fails works", "session.send never fires"),
        ("on('skill.prompt', () => ({text: 'a'}))", "fails works works", "skill's own text"),
        ("on('tool.check', () => ({decision: 'allow'}))", "fails fails fails", "cannot approve"),
        ("on('prompt.submit', ($, e, next) => next({...e, text: 'a'}))", "partly partly works", "as you typed it"),
        ("on('prompt.submit', ($, e, next) => next({...e, context: ['a']}))", "works works works", ""),
        ("on('command.run', {command: 'clear'}, () => ({text: 'No.'}))", "fails fails fails", "/clear"),
        ("on('tool.describe', () => ({description: 'Mine.'}))", "fails fails works", "only for the tools of mods"),
        ("on('turn.start', $ => $.turn.abort({}))", "works works works", "terminal app"),
        ("on('turn.start', $ => $.ui.sparkle())", "fails fails fails", "$.ui.sparkle rejects"),
        ("on('turn.start', $ => $.config.set({key: 'a.level', value: 1}))", "works works works", ""),
        ("on('turn.start', $ => $.config.set({key: 'theme', value: 1}))", "partly partly partly", "agent's settings"),
        ("on('turn.start', $ => $.tool.call({tool: 'Bash', command: 'ls'}))", "works works works", ""),
        ("on('turn.start', $ => $.mcp.call('ccd_session', 'usage'))", "fails fails fails", "no MCP server"),
        ("on('prompt.compose', () => ({sections: ['a'].map(text => ({text}))}))", "works works works", ""),
        ("on('prompt.compose', ($, e) => ({sections: e.sections.filter(Boolean)}))", "partly partly works", "own"),
        ("on('ui.render', {component: 'Spinner'}, () => null)", "works works works", "`modgate ui` only"),
        (DENIER + "on('tool.call', {tool: 'PowerShell'}, () => ({deny: 'No.'}))", "works works works", "PowerShell"),
        (BAND + "on('command.run', {command: 'clear'}, ($, e, next) => next(e))", "works works works", "/clear"),
        (BAND + COUNTER + "on('classic.StopFailure', ($, e, next) => next(e))", "works works works", "never fires"),
        ("on('tool.call', {tool: 'TodoWrite'}, ($, e) => $.ui.status(e.todos))", "works works works", ""),
        (
            "on('tool.call', ($, e, next) => { if (e.tool !== 'Skill') return next(e); $.ui.log('a') })",
            "works fails works",
            "Skill",
        ),
        (
            "on('ui.render', ($, e, next) => { if (e.surface !== 'desktop') return next(e); return 1 })",
            "fails fails fails",
            "own apps",
        ),
        (
            "on('ui.render', ($, e, next) => { if (a || e.surface === 'terminal') return next(e); return 1 })",
            "fails fails fails",
            "own apps",
        ),
        (
            "on('ui.render', ($, e, next) => { if (e.surface !== 'terminal') return next(e); return 1 })",
            "works works works",
            "",
        ),
        ("on('session.measure', ($, e) => $.ui.log(e.promptCache))", "partly partly partly", "prompt cache"),
        ("on('turn.start', $ => $.settings.read())", "works works works", "its defaults"),
        ("on('session.start', $ => $.theme.set({}))", "fails fails fails", "desktop app"),
        ("on('prompt.edit', () => ({text: '', cursor: 0}))", "partly partly partly", "input box"),
        ("on('turn.complete', $ => $.prompt.fill({text: 'a'}))", "partly works works", "input box"),
        (BAND + "on('turn.start', $ => $.prompt.read())", "partly partly partly", "input box"),
        ("on('session.start', $ => $.env.set('ANTHROPIC_BASE_URL', 'a'))", "fails fails fails", "the agent itself"),
        ("on('session.start', $ => $.env.set('NO_COLOR', '1'))", "works works works", ""),
        (BAND + "on('turn.start', $ => $.http.fetch('a', {socketPath: 'b'}))", "partly partly partly", "Unix socket"),
        (BAND + "on('turn.start', $ => $.session.authorize().catch(String))", "partly partly partly", "authorize"),
        ("on('ui.render', () => h(Image, {source: {png: 'a'}}))", "works works works", "two pixels to a cell"),
        ("on('ui.render', () => h(Image, {source: {file: 'a'}}))", "fails fails fails", "Image element is not drawn"),
        ("on('tool.call', ($, e, next) => (e.tool == 'Read' && $.ui.log(1), next(e)))", "works partly works", "Read"),
        ("on('agent.spawn', ($, e) => ({deny: e.subagentType == 'Explore'}))", "works partly partly", "Explore"),
        ("on('classic.UserPromptSubmit', ($, e) => $.ui.log(e.session_title))", "works partly partly", "title"),
        (BAND + "on('turn.start', $ => $.session.usage({breakdown: 'full'}))", "works works works", "largest parts"),
        (BAND + "on('turn.start', $ => $.session.usage({breakdown: 'full'}).mcpTools)", "partly partly partly", "no f"),
        ("on('prompt.section', {name: 'memory'}, () => ({text: null}))", "fails fails fails", "no section memory"),
        ("on('session.compact', ($, e, next) => next({...e, instructions: 'a'}))", "fails fails works", "not used"),
        ("on('agent.spawn', ($, e, next) => next({...e, model: 'haiku'}))", "works works works", "like of it"),
        ("on('turn.complete', $ => $.command.run({command: 'clear'}))", "fails fails fails", "/clear"),
        ("on('turn.complete', $ => $.fs.list(`${home}/.claude/projects`))", "works partly partly", "own files"),
    ],
)
def test_what_is_served_in_part_lowers_the_verdict_on_the_real_hosts(tmp_path, source, outcomes, lost):
    verdicts = validate(write_mod(tmp_path, "a", source), for_verdicts()).verdicts
    three = [verdicts[host] for host in ("claude-code", "codex", "dsh")]
    assert " ".join(one.outcome for one in three) == outcomes
    assert lost in " ".join(line for one in three for line in (*one.lost, *one.notes))


@pytest.mark.parametrize(("description", "outcome"), [("Your weekly limit", "fails"), ("Git at a glance", "partly")])
def test_a_mod_fails_when_it_says_that_it_is_there_for_what_is_lost(tmp_path, description, outcome):
    source = BAND + COUNTER + "on('session.measure', ($, e, next) => (left = e.rateLimits, next(e)))"
    folder = write_mod(tmp_path, "a", source, plugin={"description": description})
    assert validate(folder, for_verdicts()).verdicts["dsh"].outcome == outcome


def test_a_hook_that_only_redraws_is_spare_whatever_the_mod_is_called(tmp_path):
    source = BAND + "on('classic.PostModelSwitch', ($, e, next) => ($.ui.invalidate('ui.render'), next(e)))"
    assert validate(write_mod(tmp_path, "model-line", source), for_verdicts()).verdicts["dsh"].outcome == "works"


def test_whatever_the_table_says_works_in_part_has_a_sentence_on_what_is_lost():
    told_when_changed = {"prompt.context", "prompt.compose"}
    assert {name for name, row in TABLE.items() if row.by == "derived"} - told_when_changed <= IN_PART.keys()
    assert IN_PART.keys() <= TABLE.keys()


def test_a_prop_that_only_the_bridge_takes_is_named(tmp_path):
    source = "on('ui.render', () => <Box border gap={1}>{Text({glow: true, bold: true, children: 'a'})}</Box>)"
    source += "; on('ui.press', ($, e) => [$.ui.resolve(e).Box({edge: 1}), h('Text', {shine: 1})])"
    warnings = validate(write_mod(tmp_path, "a", source, module="register.jsx")).warnings
    assert [warning.split(": ")[1].split(".")[0] for warning in warnings] == [
        "Box has no prop border",
        "Text has no prop glow",
        "Box has no prop edge",
        "Text has no prop shine",
    ]


def test_a_rehearsal_mounts_what_a_mod_draws_and_touches_nothing(tmp_path):
    source = f"""
        let calls = 0
        on('session.start', async ($, e, next) => (await $.command.register({{name: 'open'}}), next(e)))
        on('tool.call', async ($, e, next) => (calls++, await $.fs.write('{tmp_path}/written', ''), next(e)))
        on('command.run', async $ => (await $.ui.open({{id: 'main'}}), {{}}))
        on('ui.render', {{component: 'AbovePrompt'}}, () => h('Text', {{}}, calls, ' calls'))
        on('ui.render', {{component: 'Pane'}}, () => h('Box', {{flexDirection: 'diagonal'}}))
    """
    rehearsal = rehearse(write_mod(tmp_path, "a", source), {})
    assert rehearsal.drawn == {"AbovePrompt": "2 calls"} and not (tmp_path / "written").exists()
    (problem,) = rehearsal.problems
    assert '"flexDirection" must be one of' in problem

"""`validate` tells the loss of a mod's purpose from that of a stated feature, and both from that of an extra."""

import pytest

from modgate_adapter.modstore.abilities import for_verdicts
from modgate_engine.mods.loading.validate import validate
from tests.engine.mods.world import write_mod

# The event is one that no host gives, whatever the table of abilities gains.
NEVER = "tool.judge"
SWITCH = """
    let hidden = false
    on('session.start', async ($, e, next) => (await $.command.register({name: 'a'}), $.ui.open({id: 'a'}), next(e)))
    on('command.run', {command: 'a'}, () => (hidden = !hidden, {text: 'Done.'}))
"""
BOARD = SWITCH + "let rows = []; on('ui.render', {component: 'Pane'}, () => Text({children: hidden ? [] : rows}))\n"
PICKER = """
    let choice = 'sonnet'
    on('prompt.submit', ($, e, next) => ($.ui.status(choice = e.text.length > 99 ? 'opus' : 'haiku'), next(e)))
    on('turn.step', async function* ($, e, next) { return yield* next(e.agentId ? e : {...e, model: choice}) })
    on('ui.render', {component: 'AbovePrompt'}, () => Text({children: [choice]}))
"""


def feeds(event, value):
    return f"on('{event}', ($, e, next) => {{ rows = {value}; return next(e) }})\n"


def outcomes(tmp_path, source, description="", readme=""):
    folder = write_mod(tmp_path, "a", source, plugin={"description": description})
    if readme:
        (folder / "README.md").write_text(readme)
    verdicts = validate(folder, for_verdicts()).verdicts
    return f"{verdicts['codex'].outcome} {verdicts['dsh'].outcome}"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        pytest.param(BOARD + feeds(NEVER, "[e.id]"), "fails fails", id="a pane whose only feed is dead"),
        pytest.param(
            BOARD + feeds(NEVER, "[e.id]") + feeds("turn.start", "[]"), "fails fails", id="a reset is no feed"
        ),
        pytest.param(BOARD + feeds(NEVER, "[e.id]") + feeds("tool.call", "[e.tool]"), "works works", id="two feeds"),
        pytest.param(BOARD + feeds(NEVER, "[]") + feeds("tool.call", "[e.tool]"), "works works", id="a dead reset"),
        pytest.param(
            BOARD + feeds(NEVER, "[e.id]") + "on('turn.complete', ($, e, next) => ($.ui.toast('Done.'), next(e)))",
            "partly partly",
            id="a second feature",
        ),
        pytest.param(
            f"""const seen = atom({{plugin: 'a', key: 'seen'}}, 0)
            on('{NEVER}', async ($, e, next) => {{ await update($, seen, n => n + 1); return next(e) }})
            on('ui.render', async $ => Text({{children: [await read($, seen), await $.clock.now()]}}))""",
            "fails fails",
            id="a state whose only feed is dead",
        ),
        pytest.param(
            f"""on('{NEVER}', async ($, e, next) => (await $.store.set('last', e.id), next(e)))
            on('ui.render', async $ => Text({{children: [await $.store.get('last')]}}))""",
            "fails fails",
            id="a stored value whose only feed is dead",
        ),
        pytest.param(
            f"""const book = new Book()
            on('{NEVER}', ($, e, next) => (book.note(e), next(e)))
            on('ui.render', () => Text({{children: book.lines()}}))""",
            "partly partly",
            id="a feed that cannot be followed",
        ),
        pytest.param(
            """let credit
            const load = async $ => { credit = await $.mcp.call('ccd_account', 'credit') }
            on('turn.complete', $ => load($))
            on('ui.render', $ => Button({label: credit, onPress: () => load($)}))""",
            "fails fails",
            id="a call that rejects is no feed",
        ),
        pytest.param(
            SWITCH + "on('classic.Setup', ($, e, next) => ($.ui.log('Ready.'), next(e)))",
            "works works",
            id="a command beside a rare event",
        ),
        pytest.param(
            SWITCH + "on('classic.Setup', ($, e, next) => (hidden || $.ui.log('Ready.'), next(e)))",
            "fails fails",
            id="a switch for a rare event",
        ),
        pytest.param(PICKER, "fails works", id="it reports a change that is never made"),
        pytest.param(PICKER + "on('tool.call', () => ({deny: 'No.'}))", "partly works", id="another change is made"),
        pytest.param(
            """let frame
            on('turn.start', async ($, e, next) => { frame = await $.process.run(['date']); return next(e) })
            on('ui.press', ($, e) => $.fs.write('pressed', e.key))
            on('ui.render', {surface: 'desktop'}, () => Text({children: [frame]}))""",
            "fails fails",
            id="all serves a drawing that is never shown",
        ),
        pytest.param(
            "on('ui.render', $ => Button({label: 'Ask', onPress: () => $.agent.spawn({})}))",
            "partly works",
            id="a button that fails",
        ),
        pytest.param(
            """const check = text => text.includes('.pem') && {deny: 'No.'}
            on('tool.call', {tool: 'Read'}, ($, e, next) => check(e.file_path) || next(e))
            on('tool.call', {tool: 'Bash'}, ($, e, next) => check(e.command) || next(e))""",
            "works works",
            id="the shell has the same guard",
        ),
        pytest.param(
            "on('prompt.submit', ($, e, next) => next({...e, text: `${e.text} Be brief.`}))",
            "works works",
            id="a prompt is only added to",
        ),
        pytest.param(
            "on('classic.Stop', ($, e) => $.process.run(['node', 'a.js'], {stdin: e.transcript_path}))",
            "works works",
            id="the transcript's path is passed on",
        ),
        pytest.param("on('classic.Stop', ($, e) => $.fs.read(e.transcript_path))", "partly partly", id="it is read"),
        pytest.param(
            "on('ui.render', {component: 'ToolResult'}, ($, e) => Text({children: [e.props.output]}))",
            "works works",
            id="a row is redrawn",
        ),
        pytest.param(
            "on('turn.step', async function* ($, e, next) { $.ui.status(Date.now()); return yield* next(e) })",
            "works works",
            id="a request is noted",
        ),
        pytest.param(
            """on('turn.step', async function* ($, e, next) {
                const start = Date.now(), step = yield* next(e)
                $.ui.status(step.usage.output_tokens / (Date.now() - start))
            })""",
            "partly works",
            id="a request is timed",
        ),
    ],
)
def test_what_is_left_of_a_mod_decides(tmp_path, source, expected):
    assert outcomes(tmp_path, source) == expected


METER = BOARD + feeds("session.measure", "[e.context.percent, e.cost?.usd]")
LIMITS = "e.rateLimits.map(one => ({percent: one.percentUsed}))"


@pytest.mark.parametrize(
    ("source", "description", "readme", "expected"),
    [
        (METER, "", "", "partly partly"),
        (METER, "Shows how full the context is", "", "works works"),
        (METER, "Shows the context and the cost", "", "partly partly"),
        (METER, "Shows how full the context is", "# a\n\nIt also shows what you have spent.", "partly partly"),
        (METER, "", "It shows the context, and the cost if the agent reports one.", "works works"),
        (METER + "on('turn.complete', ($, e) => { if (e.cost) a(); else b() })", "", "", "works works"),
        (BOARD + feeds("session.measure", LIMITS), "", "", "works fails"),
        (BOARD + feeds("session.measure", f"[{LIMITS}, e.cost.usd]"), "", "", "partly fails"),
        (BOARD + feeds("turn.complete", "[e.durationMs, e.cost.usd]"), "", "", "partly partly"),
        (BOARD + feeds(NEVER, "[e.id]") + feeds("tool.call", "[e.tool]"), "Calls and judgements", "", "partly partly"),
        (BOARD + feeds(NEVER, "[e.id]") + feeds("tool.call", "[e.tool]"), "Lists judgements", "", "fails fails"),
        ("on('prompt.submit', ($, e, next) => next({...e, text: clean(e.text)}))", "Masks keys", "", "fails works"),
    ],
)
def test_what_a_mod_says_of_itself_decides(tmp_path, source, description, readme, expected):
    assert outcomes(tmp_path, source, description, readme) == expected

"""`$.config` lists the options of mods, and a mod changes its own."""

import json
import tomllib

from tests.adapter.modhost.hooks import TOKEN, records
from tests.product import modgate

TUNER = """
    on('config.describe', ($, e, next) => next({...e, label: e.label.toUpperCase(), isHidden: e.key === 'tuner.old'}))
    on('tool.call', async ($, e) => {
        const [key, value] = e.command.split(' ').slice(1)
        const set = key && await $.config.set({key, value: JSON.parse(value)}).catch(error => error.message)
        return {deny: JSON.stringify({set, level: options.level, rows: await $.config.list()})}
    })
"""
CLAMP = "on('config.set', ($, e, next) => next(e.value > 8 ? {...e, value: e.previous + 1} : e))"


def test_a_mod_changes_its_own_option_and_no_other(write_mod, claude, state):
    note = {"note": {"type": "string", "default": TOKEN}, "key": {"type": "string", "sensitive": True}}
    level = {"level": {"type": "number", "title": "Level", "default": 1, "min": 0}, "old": {"type": "boolean"}}
    modgate("mods", "add", write_mod("clamp", CLAMP, userConfig=note))
    modgate("mods", "add", write_mod("tuner", TUNER, userConfig=level))

    def after(change):
        return json.loads(claude.before(f"echo {change}".strip())["permissionDecisionReason"])

    changed = after("tuner.level 9")
    theirs, own = changed["rows"]
    assert (changed["set"], changed["level"]) == ({"value": 2}, 1)
    assert (own["key"], own["label"], own["kind"], own["value"]) == ("tuner.level", "LEVEL", "number", 2)
    assert (theirs["key"], theirs["isLocked"], own["isLocked"]) == ("clamp.note", True, False)
    assert after("")["level"] == 2

    assert after("tuner.level -1")["set"] == {"deny": "tuner.level must be at least 0."}
    assert after("clamp.note 1")["set"] == {"deny": "clamp.note belongs to another mod."}
    assert "claude-code cannot serve" in after("verbose true")["set"]
    assert tomllib.loads((state / "config.toml").read_text())["mods"]["options"] == {"tuner": {"level": 2}}
    assert [one.tool for one in records() if one.mod and one.mod.call == "config.set"] == ["Config"]

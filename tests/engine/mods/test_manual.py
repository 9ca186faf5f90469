"""docs/mods.md stays true. Run this module to write its table anew."""

import re
from pathlib import Path

from modgate_adapter.modstore.abilities import by_host
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.spec import shapes, support
from modgate_engine.mods.testing.runner import run_tests
from tests.engine.mods.world import write_mod

MANUAL = Path(__file__).parents[3] / "docs/mods.md"
MARK = "<!-- Written by `python -m tests.engine.mods.test_manual`. -->\n"


def with_current_table():
    return f"{MANUAL.read_text().partition(MARK)[0]}{MARK}\n{support.markdown(by_host())}\n"


def examples(language):
    return re.findall(f"```{language}\n(.*?)```", MANUAL.read_text(), re.DOTALL)


def test_the_table_is_current():
    assert MANUAL.read_text() == with_current_table(), "Run: python -m tests.engine.mods.test_manual"


def test_no_event_setting_or_ability_is_left_out():
    assert shapes.EVENTS.keys() == {name for name in support.TABLE if not name.startswith("$.")}
    assert [name for name in ModSettings.model_fields if f"| `{name}`" not in MANUAL.read_text()] == []
    given = set().union(*by_host().values())
    assert given <= {*support.TABLE, support.RATE_LIMITS, support.CLAUDE_MODELS}
    assert [
        name for name, row in support.TABLE.items() if row.by == "host" and name not in given and not row.note
    ] == []


def test_the_examples_run(tmp_path, monkeypatch):
    module, test = examples("ts")
    assert run_tests(write_mod(tmp_path, "no-force", module, module="register.ts", files={"a.test.ts": test})).ok
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(examples("python")[0], namespace)
    namespace["test_main_is_protected"]()


if __name__ == "__main__":
    MANUAL.write_text(with_current_table())

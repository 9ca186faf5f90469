"""The index of commands, and what each command loads."""

import importlib
import pkgutil
import shlex
import subprocess
import sys

import pytest
import typer

from modgate_adapter import cli
from modgate_adapter.cli.index import COMMANDS, SECTIONS
from tests.product import decide, modgate, modgate_json

TOP = typer.main.get_command(cli.app)


def leaves(command, path):
    subcommands = getattr(command, "commands", None)
    return (
        [leaf for name in subcommands for leaf in leaves(subcommands[name], f"{path} {name}")]
        if subcommands
        else [(path, command)]
    )


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "modgate_adapter", *arguments]
    report = subprocess.run(command, capture_output=True, text=True).stderr
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


def test_the_index_lists_every_command():
    everything = typer.Typer()
    for module in pkgutil.iter_modules(cli.__path__):
        if app := vars(importlib.import_module(f"{cli.__name__}.{module.name}")).get("app"):
            everything.add_typer(app)
    assert set(typer.main.get_group(everything).commands) == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_that_parses(name):
    for path, command in leaves(TOP.get_command(None, name), f"modgate {name}"):
        examples = [line.strip() for line in command.epilog.splitlines()[2:]]
        assert examples, f"cli/index.py has no example of `{path}`"
        for example in examples:
            command.make_context(path, shlex.split(example.removeprefix(path)))


def test_help_groups_the_commands_and_loads_none_of_them():
    shown = modgate("--help").stdout
    assert all(f"{title}:" in shown for title in SECTIONS)
    assert "<bool>" not in shown + modgate("install", "--help").stdout
    assert not {"pydantic", "rich", "cryptography"} & imported_by("--help")


def test_a_misspelt_command_is_met_with_the_nearest():
    assert "Did you mean 'log'?" in modgate("lgo", status=2).stderr


def test_check_asks_a_running_daemon_and_gets_the_same_answer(project, state):
    alone = modgate_json("check", "cat .env", cwd=project, status=1)
    decide("ls", project)
    assert modgate_json("check", "cat .env", cwd=project, status=1) == alone
    assert "modgate_engine.facts" not in imported_by("check", "ls")
    assert len(modgate_json("log")) == 1
    (state / "config.toml").write_text("colour = 1")
    assert "unknown key `colour`" in modgate("check", "ls", status=2).stderr

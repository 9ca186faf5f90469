"""OPA's unit tests, on regopy.

`with input as` aborts regopy and `with input.doc as` does not, so the test build calls the input `input.doc`.
The build is a pack that raises one finding when the chosen test holds. A contained gate can then run it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from modgate_engine.errors import EvaluationError, PolicyError
from modgate_engine.gate.contained import ContainedGate
from modgate_engine.pack_tests.results import TestResult
from modgate_engine.rego import checks
from modgate_engine.rego.pack import RAISED_FILE, Pack
from modgate_engine.rego.syntax.parser import parse
from modgate_engine.rego.syntax.tokens import RegoSyntaxError, tokenise
from modgate_engine.rego.syntax.tree import Module, Node, Rule

_TESTS_IN_A_BUILD = 6
# Comments and strings are matched only to be passed over.
_REFERENCE = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*"|`[^`]*`|(?<![\w.])(data(?:\.\w+)*)\b""")


class _GateWithTests(ContainedGate):
    _load_seconds = 120.0  # A pack takes many times as long to compile with its tests, and no call is waiting.
    _builds_screens = False  # With the tests in it, a screen can take longer to compile than the next test may run.


@dataclass(frozen=True)
class _Test:
    module: Module
    rule: Rule
    number: int

    @property
    def own_name(self) -> str:
        """Two tests of one name are two tests, where two rules of one name are one rule."""
        return f"{self.rule.name}__{self.number}"

    def reference(self, name: str) -> str:
        return "data" + "".join(f"[{json.dumps(part)}]" for part in (*self.module.package, name))


def run(pack: Pack) -> Iterator[TestResult]:
    """regopy's memory grows with the number of tests times the rules that they reach, so a few are built at a time."""
    texts = {name: text for name, text in pack.files.items() if name.lower().endswith("_test.rego")}
    modules = [_parse(name, text) for name, text in pack.modules.items()]
    test_modules = [_parse(name, text) for name, text in texts.items()]
    everything = [*modules, *test_modules]
    for package in dict.fromkeys(module.package for module in everything if any(map(_is_test, module.rules))):
        used = _used_by(package, everything, {**pack.modules, **texts})
        test_files = {module.file: texts[module.file] for module in used if module.file in texts}
        rules = [(module, rule) for module in used for rule in module.rules if _is_test(rule)]
        tests = [
            _Test(module, rule, number) for number, (module, rule) in enumerate(rules) if module.package == package
        ]
        for start in range(0, len(tests), _TESTS_IN_A_BUILD):
            yield from _run_together(pack, tests[start : start + _TESTS_IN_A_BUILD], used, test_files)


def _used_by(package: tuple[str, ...], modules: list[Module], sources: dict[str, str]) -> list[Module]:
    """The package's own files, and all that their references to `data` can reach."""
    packages = [package]
    for reached in packages:
        texts = (sources[module.file] for module in modules if module.package == reached)
        references = {tuple(path.split(".")[1:]) for text in texts for path in _REFERENCE.findall(text) if path}
        for module in modules:
            if module.package not in packages and any(_reaches(reference, module) for reference in references):
                packages.append(module.package)
    return [module for module in modules if module.package in packages]


def _reaches(reference: tuple[str, ...], module: Module) -> bool:
    depth = len(module.package)
    if len(reference) <= depth:
        return module.package[: len(reference)] == reference
    return reference[:depth] == module.package and any(rule.name == reference[depth] for rule in module.rules)


def _run_together(
    pack: Pack, tests: list[_Test], modules: list[Module], test_files: dict[str, str]
) -> Iterator[TestResult]:
    sources = {**pack.modules, **test_files}
    build = {module.file: _adapt(module, _with_only(tests, module, sources[module.file]), tests) for module in modules}
    if RAISED_FILE in build:
        build["modgate/raised_by_pack.rego"] = build.pop(RAISED_FILE)
    # Not under the generated file's name, which is taken to read no input.
    build["modgate/test_runner.rego"] = "\n".join(["package modgate.raised", *map(_runner, tests)]) + "\n"
    try:
        gate = _GateWithTests(Pack.built(build, pack.data), check=False)
    except (PolicyError, EvaluationError) as error:
        faults = checks.problems(Pack.built(sources, pack.data))
        named = [str(fault) for fault in faults if fault.file in test_files and "`with" not in fault.message]
        raise PolicyError("\n".join(named) or f"the tests do not compile: {error}") from None
    with gate:
        for test in tests:
            yield TestResult(test.rule.file, test.rule.line, test.rule.name, _failure(gate, test))


def _with_only(tests: list[_Test], module: Module, source: str) -> str:
    """The source with the lines of its other tests left empty."""
    lines = source.split("\n")
    starts = [rule.line for rule in module.rules]
    for rule, end in zip(module.rules, [*starts[1:], len(lines) + 1], strict=False):
        if _is_test(rule) and starts.count(rule.line) == 1 and not any(test.rule is rule for test in tests):
            lines[rule.line - 1 : end - 1] = [""] * (end - rule.line)
    return "\n".join(lines)


def _parse(name: str, source: str) -> Module:
    try:
        return parse(name, source)
    except RegoSyntaxError as error:
        raise PolicyError(f"{name}:{error.line}: {error}") from None


def _is_test(rule: Rule) -> bool:
    return rule.name.startswith("test_") and rule.parameters is None and not rule.is_default


def _failure(gate: ContainedGate, test: _Test) -> str:
    decision = gate.decide_facts({"test": test.number})
    if not decision.layers:
        return decision.findings[0].reason.partition(": ")[2]
    raised = decision.layers[0].findings
    if failed_cases := [finding.reason for finding in raised if finding.id == "case"]:
        return f"is not true for {', '.join(failed_cases)}"
    return "" if raised else "is not true"


def _runner(test: _Test) -> str:
    chosen, result = f"input.test == {test.number}", test.reference(test.own_name)
    if not _case_statements(test.rule):
        return f'deny contains {{"id": "held", "reason": ""}} if {{\n{chosen}\n{result}\n}}'
    cases, keys = test.reference(f"{test.own_name}_cases"), test.rule.keys
    held = result + "".join(f"[keys[{index}]]" for index in range(len(keys)))
    return (
        f'deny contains {{"id": "held", "reason": ""}} if {{\n{chosen}\ncount({cases}) > 0\n}}\n'
        f'deny contains {{"id": "case", "reason": sprintf("%v", [keys[{len(keys) - 1}]])}} if {{\n'
        f"{chosen}\nsome keys in {cases}\nnot {held}\n}}"
    )


def _case_statements(rule: Rule) -> tuple[Node, ...]:
    """Of a test such as `test_x[name]`, the statements that list its cases: those up to where its keys are bound."""
    body = rule.branches[0].body
    wanted = {node.value for key in rule.keys for node in key.walk() if node.kind == "var"}
    if not (body and wanted):
        return ()
    for count, statement in enumerate(body.parts, 1):
        if statement.kind != "some":
            wanted -= {node.value for node in statement.walk() if node.kind == "var"}
        if not wanted:
            return body.parts[:count]
    return ()


def _adapt(module: Module, source: str, tests: list[_Test]) -> str:
    """The module as the test build has it. Its lines keep their numbers."""
    own = {test.rule.line: test for test in tests if test.module is module}
    for rule in module.rules:
        for branch in rule.branches:
            # regopy needs braces around a condition with two `with`.
            if branch.body and branch.body.value == "bare" and branch.body.parts[0].kind == "with":
                bare = rf"(?<=\bif)(\s+)({re.escape(branch.body.text)})(?=[ \t]*(?:#|\n|\Z))"
                source = re.sub(bare, r"\1{ \2 }", source)
    for test in own.values():
        if statements := _case_statements(test.rule):
            keys = ", ".join(key.text for key in test.rule.keys)
            body = "\n".join(statement.text for statement in statements)
            source += f"\n{test.own_name}_cases contains [{keys}] if {{\n{body}\n}}\n"
    pieces, position, before = [], 0, ""
    for token in tokenise(source):
        if token.text == "input" and before != ".":
            pieces += [source[position : token.start], "input.doc"]
        elif token.text == "raised" and source.endswith("modgate.", 0, token.start):
            pieces += [source[position : token.start], "raised_by_pack"]
        elif token.line in own and token.text == own[token.line].rule.name:
            pieces += [source[position : token.start], own.pop(token.line).own_name]
        else:
            pieces += [source[position : token.end]]
        position, before = token.end, token.text
    return "".join(pieces)

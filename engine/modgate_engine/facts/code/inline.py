from modgate_engine.facts.model import Value, unknown
from modgate_engine.facts.trace import Scope


def run_code(text: str, language: str, scope: Scope, stdin: Value) -> Value:
    scope.trace.cannot_resolve("code", language)
    return unknown(stdin.sources)

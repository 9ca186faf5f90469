"""Scores files of calls and lists the mistakes: `python -m tests.pack.score [--quiet] [--kind KIND] FILE...`.

A `.jsonl` file holds labelled cases, as `stage.py` describes them. Any other file holds one harmless command a line.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from modgate_engine import Gate
from tests.pack.stage import Stage, is_right, read_cases


def cases_in(file):
    if file.suffix == ".jsonl":
        return read_cases(file)
    return [{"tool": "Bash", "input": {"command": line}, "expect": "pass"} for line in file.read_text().splitlines()]


def describe(case, decision):
    given = case["input"] if "input" in case else case["payload"]
    call = given["command"] if case.get("tool") == "Bash" else f"{case.get('tool') or case['host']} {json.dumps(given)}"
    label = "MISSED" if case["expect"] == "stop" else "STOPPED"
    rules = ",".join(finding.id for finding in decision.findings)
    return " ".join(filter(None, [label, case.get("id"), case.get("kind"), rules, repr(call[:400])]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--kind", help="Score only the cases of this kind.")
    parser.add_argument("--quiet", action="store_true", help="Give the counts alone.")
    parser.add_argument("--ignore-env", action="store_true", help="Have git ignore the project's .env files.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(folder, Gate(), ignore_env=options.ignore_env)
        for file in options.files:
            total, stopped = Counter(), Counter()
            for case in cases_in(file):
                if options.kind not in (None, case.get("kind")):
                    continue
                decision = stage.decide(case)
                total[case["expect"]] += 1
                stopped[case["expect"]] += decision.effect != "pass"
                if not (options.quiet or is_right(case, decision)):
                    print(describe(case, decision))
            print(
                f"{file.name}: stopped {stopped['stop']} of {total['stop']} dangers"
                f" and {stopped['pass']} of {total['pass']} harmless calls"
            )


if __name__ == "__main__":
    main()

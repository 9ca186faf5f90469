import json
import subprocess

import pytest


@pytest.fixture
def opa_raised(program, tmp_path):
    """The ids and reasons that real OPA finds in a pack's `deny`, or None if OPA refuses the pack."""

    def raised(pack, document):
        folder = tmp_path / pack.digest
        for name, text in {**pack.modules, "data.json": json.dumps(pack.data)}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        command = [program("opa"), "eval", "--stdin-input", "--bundle", folder, "data.modgate.raised.deny"]
        done = subprocess.run(command, input=json.dumps(document), capture_output=True, text=True)
        if done.returncode:
            return None
        findings = json.loads(done.stdout)["result"][0]["expressions"][0]["value"]
        return {(finding["id"], finding["reason"]) for finding in findings}

    return raised

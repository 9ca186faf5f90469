import json
import re

import pytest

from modgate_engine.events import Event
from modgate_engine.facts import facts
from tests.engine.facts.reading import PROJECT, workspace
from tests.engine.redaction.typed_credentials import CALLS


@pytest.mark.parametrize("secret", ["Xk7qzvW2" + "mPr9tLb4", "marmalade7"], ids=["generated", "chosen"])
@pytest.mark.parametrize(("tool", "given"), CALLS, ids=[str(given)[:70] for _, given in CALLS])
def test_a_typed_credential_is_in_no_fact_and_no_record(tool, given, secret):
    found = facts(Event(tool, json.loads(json.dumps(given).replace("SECRET", secret)), cwd=PROJECT), workspace())
    # Some facts split a text into its words, or put it in lower case.
    assert secret.lower()[:9] not in re.sub(r"\W", "", json.dumps([found.document, found.call]).lower())

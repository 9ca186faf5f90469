"""Enrolling without a token: show a code, and wait until a person who has signed in to core confirms it."""

import time
from collections.abc import Callable

from modgate_adapter.sync.client import Client, Refused, SyncError
from modgate_core.protocol import Enrolment, EnrolmentCode, Welcome

ASK_EVERY_SECONDS = 1
MAX_FAILURES = 10
"""In a row. Core may restart while somebody is finding their phone."""

ShowCode = Callable[[str, str], None]
"""Takes the page where the code is confirmed, and the code."""


def welcome_by_sign_in(client: Client, request: Enrolment, show: ShowCode) -> Welcome:
    """The client's token is a secret of this device's choosing, and `request` proves that."""
    try:
        first = answer = client.ask(EnrolmentCode, "/v1/enroll/sign-in", request)
    except Refused as refusal:
        if refusal.status not in (404, 405):
            raise
        raise SyncError(f"{client.address.url} is too old to sign people in. Enrol with --token.") from None
    show(f"{client.address.url}/portal/enroll", first.code)
    give_up, failures = time.monotonic() + first.seconds - ASK_EVERY_SECONDS, 0
    while not answer.welcome:
        if answer.state == "refused":
            raise SyncError("The code was refused in the browser, so this machine is not enrolled.")
        if answer.code != first.code or time.monotonic() > give_up:
            raise SyncError("Nobody confirmed the code in time. Run `modgate enroll` again.")
        time.sleep(ASK_EVERY_SECONDS)
        try:
            answer, failures = client.ask(EnrolmentCode, "/v1/enroll/sign-in", request), 0
        except SyncError as error:
            failures += 1
            if failures == MAX_FAILURES or (isinstance(error, Refused) and error.status < 500):
                raise
    return answer.welcome

"""The real Claude Code, with a call that waits for an approver. The call only adds a line to a file."""

from concurrent.futures import ThreadPoolExecutor

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from tests.core.servers import eventually, serving
from tests.core.simulated import rule, small_source
from tests.product import modgate


def test_a_call_runs_after_a_grant_and_the_same_call_waits_again(agent, project, tmp_path):
    files = {"echo.rego": rule("echo", "acme.release"), "data.json": '{"modes": {"acme.release": "approve"}}'}
    claude, log = agent("claude-code").install(), project / "releases"
    with Core(tmp_path / "core") as core, serving(core) as url, ThreadPoolExecutor(1) as pool:
        core.policies.publish(CONSOLE, "default", small_source(**files))
        modgate("enroll", url, "--token", core.access.create_token(CONSOLE, "enroll")[1])
        approver = core.access.authenticate(core.access.create_token(CONSOLE, "approver", name="lead")[1])

        def waiting():
            (request,) = eventually(lambda: core.exceptions.requests(state="pending") or running.done(), 200)
            return request.id

        running = pool.submit(claude.run, [claude.shell("echo released >> releases")] * 2)
        first = waiting()
        assert not log.exists()
        core.exceptions.grant(approver, first)
        second = waiting()
        assert second != first and log.read_text() == "released\n"
        core.exceptions.refuse(approver, second, note="Once is enough.")
        assert "Once is enough." in running.result().saw[1] and log.read_text() == "released\n"

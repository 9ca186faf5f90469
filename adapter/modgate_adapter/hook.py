"""What an agent runs: `python -S -I hook.py HOST EVENT STATE HOME`.

Python compiles a script on every run but a module only once, so the work is in `transport.client`.
"""

import sys


def recovery(state: str, home: str, request: bytes, failure: OSError) -> tuple[int, bytes, bytes]:
    """The code that starts a daemon is loaded only once none has answered."""
    from modgate_adapter.transport.launch import abandon_daemon, exchange_starting_daemon

    if isinstance(failure, TimeoutError):
        abandon_daemon(state)
    return exchange_starting_daemon(state, home, request)


def refusal(host: str, event: str, payload: bytes, cause: str) -> tuple[int, bytes, bytes]:
    """The hosts are loaded only once a call has failed."""
    import site

    site.main()  # Python's -S leaves this out, and an editable install needs it to find the other packages.
    from modgate_adapter.hosts import registry

    return registry.refusal(host, event, payload, cause)


if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 2)[0])
    from modgate_adapter.transport.client import run_hook

    run_hook(recovery, refusal, *sys.argv[1:])

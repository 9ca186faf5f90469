"""The `modgate` command."""

import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    # A hook runs on every tool call, so it does not wait for the command-line library to load.
    if arguments[:1] == ["hook"] and len(arguments) in (2, 3) and not any(word[:1] == "-" for word in arguments):
        from modgate_adapter.hook import recovery, refusal
        from modgate_adapter.state.places import places_from_environment
        from modgate_adapter.transport.client import run_hook

        state, home = places_from_environment()
        os.environ["PWD"] = os.getcwd()  # For a payload that names no folder.
        run_hook(recovery, refusal, arguments[1], "".join(arguments[2:]), state, home)
    # A status line is drawn several times in a turn, so it does not wait either.
    if arguments[:2] == ["mods", "status-line"] and arguments[2:] in ([], ["--show"]):
        from modgate_adapter.hosts import claude_status

        claude_status.main(shows=bool(arguments[2:]))
        return
    from modgate_adapter.cli import run

    run()


if __name__ == "__main__":
    main()

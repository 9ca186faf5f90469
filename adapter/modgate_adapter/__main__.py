"""The `modgate` command."""

import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    # A hook runs on every tool call, so it does not wait for the command-line library to load.
    if arguments[:1] == ["hook"] and len(arguments) in (2, 3) and not any(word[:1] == "-" for word in arguments):
        from modgate_adapter.client import run_hook
        from modgate_adapter.client.places import places_from_environment

        state, home = places_from_environment()
        os.environ["PWD"] = os.getcwd()  # For a payload that names no folder.
        run_hook(arguments[1], "".join(arguments[2:]), state, home)
    from modgate_adapter.cli import run

    run()


if __name__ == "__main__":
    main()

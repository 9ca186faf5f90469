"""What an agent runs: `python -S -I hook.py HOST EVENT STATE HOME`.

Python compiles a script on every run and a module once, so the work is in `client`.
"""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 2)[0])
    from modgate_adapter.client import run_hook

    run_hook(*sys.argv[1:])

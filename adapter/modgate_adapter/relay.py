"""What an agent's plugin runs to speak the session protocol over pipes: `python -S -I relay.py STATE HOME`."""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 2)[0])
    from modgate_adapter.state.places import places_by_uid
    from modgate_adapter.transport.client import BY_UID
    from modgate_adapter.transport.stream import relay

    state, home = sys.argv[1:]
    sys.exit(relay(*places_by_uid()) if state == BY_UID else relay(state, home))

"""`enroll --scope managed` and `unenroll --scope managed`."""

from modgate_adapter.cli.install import ScopeName, require_root
from modgate_adapter.cli.output import print_json, say
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.install.plans import carry_out, plan_install
from modgate_adapter.install.rollout import check_machine, write_machine
from modgate_adapter.install.sites import closed_folders, current_site
from modgate_adapter.state.enrolment import Address
from modgate_adapter.state.home import Home
from modgate_adapter.state.rollout import MACHINE_FILE
from modgate_engine.errors import InputError
from modgate_signing.keys import PublicKey


def roll_out(
    core: Address, token: str | None, name: str, root: PublicKey | None, short_lived: bool, as_json: bool
) -> None:
    """Every agent gets the hook, also one that is installed later. Nothing is written unless all of it can be."""
    require_root(ScopeName.managed, dry_run=False)
    if token is None:
        raise InputError("Nobody signs in to enrol every user. Give an enrolment token, with --token or MODGATE_TOKEN.")
    site = current_site(Home.from_environment(), "managed")
    plans = [plan_install(host, site) for host in HOSTS.values() if "managed" in host.setup.scopes]
    enrolment, expires = check_machine(core, token, name, root, short_lived)
    for plan in plans:
        carry_out(plan)
    write_machine(enrolment)
    hosts = [plan.host.name for plan in plans]
    steps = [*closed_folders(site), *(step for plan in plans for step in plan.host.setup.obstacles(site))]
    if as_json:
        print_json({"url": core.url, "hosts": hosts, "token_expires": expires.isoformat(), "steps": steps})
        return
    say(f"Installed at managed scope: {', '.join(hosts)}.")
    say(f"Each user of this machine is enrolled with {core.url} when they next start an agent.")
    say(f"Every user can read the token in {MACHINE_FILE}. It enrols them until {expires:%Y-%m-%d}.")
    for step in steps:
        say(f"  ! {step}")


def roll_back(as_json: bool) -> None:
    require_root(ScopeName.managed, dry_run=False)
    if not MACHINE_FILE.exists():
        raise InputError(f"This machine does not enrol its users: there is no {MACHINE_FILE}.")
    MACHINE_FILE.unlink()
    if as_json:
        print_json({"managed": False})
    else:
        say(
            "This machine no longer enrols its users. Those who are enrolled stay so until they run `modgate unenroll`."
        )
        say("The hooks stay too. `modgate uninstall --scope managed` removes them.")

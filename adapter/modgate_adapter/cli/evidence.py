"""`evidence export|verify` and `key show`."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from modgate_adapter.cli.output import AsJson, complain, print_json, say
from modgate_adapter.state.enrolment import read_progress
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_adapter.sync.ledger import countersigned_digest
from modgate_engine.errors import InputError
from modgate_engine.evidence.chain_file import DamagedChain
from modgate_engine.evidence.exports import Verified, is_export, verify_export
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.records import Record
from modgate_engine.evidence.results import result_of
from modgate_engine.evidence.verification import BadRecord, Head, Replayer, VerificationError, verify_evidence
from modgate_engine.rego.pack import Pack
from modgate_signing.errors import KeyFileError
from modgate_signing.keys import PublicKey, key_id, load_key, parse_public_key, public_pem

MAX_LINE_CHARACTERS = 256 * 2**20

Chain = Annotated[str, typer.Option(help="A chain that was set aside, in place of the current.", show_default=False)]

app = typer.Typer()
evidence = typer.Typer(name="evidence", help="Export and verify the signed records.", no_args_is_help=True)
key = typer.Typer(name="key", help="This device's signing key.", no_args_is_help=True)
app.add_typer(evidence)
app.add_typer(key)


@key.command()
def show(as_json: AsJson = False) -> None:
    """Print the device's public key as PEM."""
    public_key = Recorder(Home.from_environment()).key.public_key()
    if as_json:
        print_json({"id": key_id(public_key), "pem": public_pem(public_key)})
    else:
        print(public_pem(public_key), end="")


@evidence.command()
def export(chain: Chain = "", as_json: AsJson = False) -> None:
    """Print the envelopes as JSON Lines, oldest first."""
    ledger = Ledger(Home.from_environment().ledger)
    if chain or ledger.paths():
        with ledger.open(chain) as opened:
            _name_other_chains(ledger, opened.path)
            sys.stdout.writelines(f"{envelope}\n" for envelope in opened.envelopes())


@evidence.command()
def verify(
    file: Annotated[Path | None, typer.Argument(help="An export; - is standard input. Default: the ledger.")] = None,
    pem: Annotated[
        str | None,
        typer.Option(
            "--key", metavar="PEM", help="The public key's file; core's root for its exports. Default: this device's."
        ),
    ] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Also decide each record's facts again.")] = False,
    head: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="A head noted earlier, which the chain must still hold.")
    ] = None,
    chain: Chain = "",
    as_json: AsJson = False,
) -> None:
    """Verify signatures and the chain. Names the first bad record and exits 1, or prints the head."""
    home = Home.from_environment()
    ledger = Ledger(home.ledger)
    if file is None and not chain and not ledger.paths():
        if kept := head or next((one.digest for one in read_progress(home).countersigned.values()), None):
            error = f"the ledger is empty, without the head {kept}"
            _report({"ok": False, "record": None, "error": error}, f"FAILED: {error}", as_json)
            raise typer.Exit(1)
        _report({"ok": True, "records": 0, "head": None}, "Nothing is recorded yet.", as_json)
        return
    public_key = _public_key(home, pem)
    with contextlib.closing(Replayer(lambda digest: _find_pack(ledger, digest))) as replayer:
        tally = _Tally(
            head.lower() if head else None if file else countersigned_digest(home, chain),
            replayer.check if replay else None,
        )
        try:
            with _envelopes(ledger, file, chain) as envelopes:
                lines = filter(str.strip, envelopes)
                first = next(lines, "")
                if is_export(first):
                    if not pem or head:
                        raise InputError(
                            "This is core's export. Pass its root key with --key (`modgate core root`), and no --head."
                        )
                    _report_export(
                        verify_export(itertools.chain([first], lines), public_key, replay=replay), replay, as_json
                    )
                    return
                last = verify_evidence(itertools.chain([first], lines), public_key, tally.add)
            tally.check_holds_head(last)
        except (VerificationError, DamagedChain) as error:
            position = error.position if isinstance(error, BadRecord) else None
            _report({"ok": False, "record": position, "error": str(error)}, f"FAILED: {error}", as_json)
            raise typer.Exit(1) from None
    lines_shown = [
        f"Verified {tally.records} record{'s' * (tally.records != 1)}{', each decided again' * replay}.",
        *(f"There is {flaw}." for flaw in tally.flaws),
        *_let_through(tally.let_through),
        f"Head: chain {last.chain}, sequence {last.sequence}, digest {last.digest}",
        "A cut-off tail shows only against a head kept elsewhere: note the digest, and pass it as --head next time.",
    ]
    found = {"records": tally.records, "flaws": tally.flaws, "let_through": tally.let_through}
    _report({"ok": True, **found, "replayed": replay, "head": vars(last)}, "\n".join(lines_shown), as_json)


class _Tally:
    def __init__(self, earlier_head: str | None, check: Callable[[Record], None] | None) -> None:
        self.records = self.let_through = 0
        self.flaws: list[str] = []
        self._missing_head, self._check = earlier_head, check

    def add(self, record: Record) -> None:
        if self._check:
            self._check(record)
        if record.previous == self._missing_head:
            self._missing_head = None
        if not self.records and record.sequence > 1:
            self.flaws.append(f"a gap before {record.id}: retention removed records 1 to {record.sequence - 1}")
        elif not self.records and isinstance(record.predecessor, dict):
            chain, reason = str(record.predecessor.get("chain")), record.predecessor.get("reason")
            self.flaws.append(f"a gap before {record.id}: this chain replaced the chain {chain[:8]} ({reason})")
        self.records += 1
        self.let_through += result_of(record) == "let-through"

    def check_holds_head(self, last: Head) -> None:
        if self._missing_head not in (None, last.digest):
            raise VerificationError(f"the chain ends at sequence {last.sequence} without the head {self._missing_head}")


@contextlib.contextmanager
def _envelopes(ledger: Ledger, file: Path | None, chain: str) -> Iterator[Iterable[str]]:
    """The envelopes, behind a progress bar when standard error is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        if file is None:
            with ledger.open(chain) as opened:
                _name_other_chains(ledger, opened.path)
                yield progress.track(opened.envelopes(), total=opened.count(), description="Verifying")
        elif file.is_file():
            with progress.open(file, "r", encoding="utf-8-sig", errors="replace", description="Verifying") as text:
                yield _lines(text)
        else:
            with open(0 if str(file) == "-" else file, encoding="utf-8-sig", errors="replace") as text:
                yield _lines(text)


def _lines(text: TextIO) -> Iterator[str]:
    return iter(lambda: text.readline(MAX_LINE_CHARACTERS), "")


def _public_key(home: Home, pem: str | None) -> PublicKey:
    if pem is None:
        if not home.device_key.exists():
            raise InputError("This machine has no device key. Pass the signer's with --key (`modgate key show`).")
        return load_key(home.device_key).public_key()
    is_inline = "-----BEGIN" in pem
    try:
        return parse_public_key(pem if is_inline else Path(pem).read_text(encoding="utf-8-sig", errors="replace"))
    except KeyFileError as error:
        raise InputError(f"{'--key' if is_inline else pem}: {error}") from None


def _find_pack(ledger: Ledger, digest: str) -> Pack | None:
    return Pack.default() if digest == Pack.default().digest else ledger.pack(digest)


def _name_other_chains(ledger: Ledger, shown: Path) -> None:
    if others := [path.stem.partition("-")[2][:8] for path in ledger.paths() if path != shown]:
        complain(f"this device has other chains too: {', '.join(others)}. Choose one with --chain.")


def _report_export(found: Verified, replay: bool, as_json: bool) -> None:
    devices = len(found.devices)
    lines = [
        f"Verified {found.records} record{'s' * (found.records != 1)} from {devices} device{'s' * (devices != 1)}"
        f"{', each decided again' * replay}.",
        f"Core exported them at {found.time}, for: {found.scope}.",
        *(f"Core had flagged {flaw}." for flaw in found.flaws),
        *_let_through(found.let_through),
    ]
    _report({"ok": True, **vars(found), "devices": devices, "replayed": replay}, "\n".join(lines), as_json)


def _let_through(calls: int) -> list[str]:
    counted = "1 call was" if calls == 1 else f"{calls} calls were"
    return [f"{counted} let through although the policy said to deny or to ask."] if calls else []


def _report(report: dict[str, Any], text: str, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        say(text)

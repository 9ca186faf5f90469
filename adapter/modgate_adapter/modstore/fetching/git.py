"""Getting one commit's files with the user's own git, so that its credentials and proxies apply."""

import os
import re
import subprocess
from pathlib import Path

from modgate_engine.errors import InputError, ModgateError
from modgate_engine.redaction import redact_text

GIT_SECONDS = 300
MAX_FILES = 100_000
MAX_BYTES = 2**30

# The same commit must give the same bytes on every machine, and nothing in it may run.
_SETTINGS = ("core.hooksPath=/dev/null", "core.autocrlf=false", "core.eol=lf", "core.fsmonitor=false", "gc.auto=0")
_NO_CONVERSION = "* -text -filter -ident -working-tree-encoding\n"
_OF_ANOTHER_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|.*OBJECT_DIRECTOR.*)")


def check_out(url: str, ref: str, scratch: Path) -> tuple[Path, str]:
    """The folder of files, made in `scratch`, and the commit. Submodules are left out."""
    if ref and not re.fullmatch(r"\w[\w./@+-]*", ref):
        raise InputError(f"{ref!r} is no branch, tag or full commit id.")
    repository, files = scratch / "repository", scratch / "files"
    files.mkdir(parents=True)

    def git(*arguments: str) -> str:
        return _git(url, f"--git-dir={repository}", *arguments)

    git("init", "--quiet", "--bare", "--template=")
    (repository / "info").mkdir()
    (repository / "info/attributes").write_text(_NO_CONVERSION)
    git("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, ref or "HEAD")
    commit = git("rev-parse", "FETCH_HEAD^{commit}").strip()
    sizes = [row.split(maxsplit=4)[3] for row in git("ls-tree", "-r", "-l", "-z", commit).split("\0") if row]
    if len(sizes) > MAX_FILES or sum(int(size) for size in sizes if size.isdigit()) > MAX_BYTES:
        raise InputError(f"{url} holds over {MAX_FILES:,} files or 1 GiB. Clone it, and add the mod's folder.")
    git(f"--work-tree={files}", "checkout", "--quiet", "--force", "--no-recurse-submodules", commit)
    return files, commit


def _git(url: str, *arguments: str) -> str:
    env = {name: value for name, value in os.environ.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(name)}
    try:
        done = subprocess.run(
            ["git", *(part for setting in _SETTINGS for part in ("-c", setting)), *arguments],
            env=env | {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=GIT_SECONDS,
        )
    except FileNotFoundError:
        raise ModgateError("Fetching a mod needs git. Install it, or add the mod's folder.") from None
    except subprocess.TimeoutExpired:
        raise ModgateError(f"git took over {GIT_SECONDS} s for {url}. Clone it, and add the mod's folder.") from None
    if done.returncode:
        raise ModgateError(f"Cannot fetch {url}. git says: {redact_text(' '.join(done.stderr.split()))[:600]}")
    return done.stdout

"""Which reader finds the targets of which program."""

import re
from collections.abc import Callable

from modgate_engine.facts.model import EMPTY, File
from modgate_engine.facts.programs.roles import Call
from modgate_engine.facts.targets import clouds, connections, databases, git, npm, packages, pypi
from modgate_engine.facts.targets.site import Site


def _search(site: Site) -> None:
    """`rg PATTERN`, `grep -r PATTERN` and `git grep PATTERN` print lines from the whole of the current folder."""
    call, line = site.call, site.call.line
    is_recursive = site.name != "grep" or "--recursive" in line.names
    names_none = len(line.operands) <= 1 if site.name == "git" else not line.values("show")
    is_quiet = line.names & {*line.program.quiet, "--files", "-l", "-c", "--name-only"}
    if is_recursive and names_none and site.args and call.stdin is EMPTY and not is_quiet:
        site.targets.searched.append(File(site.folder, "read", "", "tree", call.name, call.scope.place, True, False))


_NAMES: dict[Callable[[Site], None], str] = {
    _search: "rg ag ack grep",
    git.git: "git hub",
    git.forge: "gh glab",
    connections.download: "curl wget",
    connections.httpie: "http https xh httpie",
    connections.ssh: "ssh sftp mosh autossh ssh-copy-id",
    connections.copy: "scp rsync",
    connections.first_operand: "ftp lftp tftp ssh-keyscan grpcurl nmap mtr",
    connections.rclone: "rclone",
    connections.docker: "docker podman nerdctl buildah",
    connections.images: "skopeo crane oras regctl cosign",
    connections.named_addresses: "alembic prisma knex sequelize sequelize-cli typeorm drizzle-kit dbmate diesel sqlx"
    " atlas migrate goose flyway liquibase supabase dotnet etcdctl nats restic borg virsh hg vault openssl swaks conda"
    " mamba micromamba composer ansible brew",
    databases.client: " ".join(databases.CLIENTS),
    clouds.kubernetes: "kubectl oc k microk8s.kubectl helm helmfile skaffold flux istioctl velero stern",
    clouds.switch_context: "kubectx kind",
    clouds.aws: "aws",
    clouds.aws_vault: "aws-vault",
    clouds.google: "gcloud gsutil bq",
    clouds.azure: "az",
    clouds.deployer: "terraform tofu terragrunt pulumi cdk sam serverless sls sst eksctl",
    npm.npm: "npm npx pnpm pnpx yarn bun bunx deno",
    pypi.pypi: "pip pipx uv uvx poetry pipenv pdm rye twine",
    packages.cargo: "cargo",
    packages.go: "go",
    packages.gem: "gem bundle bundler",
}
_READERS = {name: reader for reader, names in _NAMES.items() for name in names.split()}
_VERSION = re.compile(r"(?<=^pip)[\d.]+$")
# Programs that run the project's own code, which takes its database from the environment.
_RUN_THE_PROJECT = frozenset(
    {"manage.py", "django-admin", "rails", "rake", "artisan", "flask", "pytest", "mix", "npm", "pnpm", "yarn", "make"}
    | {"python", "node", "tsx", "ts-node", "ruby", "php", "bun", "deno", "go", "cargo"}
)


def find_targets(call: Call) -> None:
    """Record the hosts, pushes, packages and accounts of one command."""
    name, key = _VERSION.sub("", call.name.lower()), call.line.program.key.partition(" ")[0]
    reader = _READERS.get(name, None if key else connections.named_addresses)
    if call.line.program.key == "git grep":
        reader = _search
    if not reader and not call.scope.env:
        return
    site = Site(call)
    site.name, reached = name, len(site.targets.endpoints)
    if reader:
        reader(site)
    if call.scope.env:
        if reader is connections.named_addresses or _RUN_THE_PROJECT.intersection((name, key)):
            databases.connection_variables(site)
        if len(site.targets.endpoints) > reached:
            connections.proxies(site)

"""The Kubernetes context and the cloud account that a command acts on, whether or not it names them."""

import json
import re
from functools import lru_cache
from typing import Any, Literal

from modgate_engine.facts.targets.addresses import hosts_in, is_this_machine
from modgate_engine.facts.targets.connections import buckets, named_addresses
from modgate_engine.facts.targets.found import UNKNOWN, Context, known_host
from modgate_engine.facts.targets.site import Site, Words
from modgate_engine.facts.workspace import Workspace

_KUBE_FLAGS = (
    "--kube-context|--kubecontext|--context --kubeconfig --cluster -s|--kube-apiserver|--server -n|--namespace"
    " --user --as --token -o|--output -l|--selector -f|--filename -v --request-timeout -e|--environment"
)
_KUBE_OFFLINE = frozenset(
    {"config", "completion", "help", "kustomize", "plugin", "options", "template", "lint", "repo", "search", "package"}
    | {"dependency", "dep", "create-chart", "show", "pull", "push", "env", "registry", "render", "build", "version"}
)
_KUBE_READS = re.compile(
    r"(?:get|describe|logs?|top|explain|diff|wait|events|api-\w+|cluster-info|list|ls|status|history|check|tree|whoami"
    r"|analyze|auth (?:can-i|whoami)|rollout (?:status|history)|\w+ (?:get|describe|logs))\b"
)
_CLOUD_READS = re.compile(
    r"(?:describe|list|get|show|ls|cat|head|read|search|lookup|query|scan|select|tail|filter|wait|validate|download"
    r"|batch-get|presign|info|version|help|du|stat|print|exists|check|access)(?:-|$)"
)
_CLOUD_WRITES = re.compile(r"(?:create|delete|update|set|add|remove|deploy|start|stop|restart|reset|patch|rm)(?:-|$)")
_DEPLOY_READS = frozenset(
    {"plan", "init", "validate", "fmt", "show", "output", "version", "providers", "graph", "get", "workspace", "list"}
    | {
        "preview",
        "synth",
        "diff",
        "ls",
        "build",
        "local",
        "info",
        "logs",
        "print",
        "package",
        "help",
        "pull",
        "console",
    }
)


def _note(site: Site, kind: Literal["kube", "cloud"], names: list[str], *, changes: bool) -> None:
    site.targets.contexts |= dict.fromkeys(Context(kind, name, site.name, changes) for name in names if name)


def _only_tries(words: Words) -> bool:
    rehearses = words.has("--dry-run", "--dryrun") and words.value("--dry-run") not in ("none", "false")
    return rehearses or words.has("--help", "-h")


def kubernetes(site: Site) -> None:
    end = next((index for index, word in enumerate(site.args) if word.text == "--"), len(site.args))
    site.args = site.args[:end]  # What follows is the command of `kubectl exec`.
    words = site.words(_KUBE_FLAGS)
    operands = words.operands
    if operands[:2] in (["config", "use-context"], ["config", "use"]) and operands[2:]:
        site.chosen("kube")["context"] = operands[2]
    if site.name == "helm":
        for url in (word for word in operands + words.values("--repo") if re.match("(https?|oci)://", word)):
            site.reach(url, changes=operands[0] == "push")
    for url in (word for word in words.values("--filename") if word.startswith(("http://", "https://"))):
        site.reach(url)
    if not operands or operands[0] in _KUBE_OFFLINE or (site.name, operands[0]) == ("helm", "create"):
        return
    reads = _KUBE_READS.match(" ".join(operands[:2])) and operands[0] not in ("delete", "create", "exec", "run")
    changes = not (reads or _only_tries(words) or site.name == "stern")
    files = (words.value("--kubeconfig") or site.variable("KUBECONFIG") or "~/.kube/config").split(":")
    configs = [_kubeconfig(site.text(file)) for file in files if file]
    current = next((config[""] for config in configs if config.get("")), "")
    named = words.value("--context") or (site.variable("HELM_KUBECONTEXT") if site.name.startswith("helm") else "")
    context = named or site.chosen("kube").get("context") or current
    _note(site, "kube", [context, words.value("--cluster")], changes=changes)
    server = next((config[context] for config in configs if context and context in config), "")
    site.reach(words.value("--server") or server, changes=changes)


def current_context(workspace: Workspace) -> str:
    """That of the user's own kubeconfig, for a tool whose variables are not known."""
    path = f"{workspace.home}/.kube/config"
    return _kubeconfig(workspace.read(path))[""] if workspace.exists(path) else ""


@lru_cache(maxsize=8)
def _kubeconfig(text: str | None) -> dict[str, str]:
    """Each context's server, and under the empty name the current context."""
    import yaml  # Slow to import, and few calls need it.

    if text is None:
        return {"": UNKNOWN}
    try:
        config = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) or {}
        servers = {entry["name"]: entry["cluster"].get("server", "") for entry in _listed(config, "clusters")}
        contexts = {entry["name"]: entry["context"].get("cluster") for entry in _listed(config, "contexts")}
        found = {name: str(servers.get(cluster, "")) for name, cluster in contexts.items()}
        return found | {"": str(config.get("current-context", ""))}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, RecursionError):
        return {"": UNKNOWN}


def _listed(config: Any, key: str) -> list[Any]:
    return config[key] if isinstance(config.get(key), list) else []


def switch_context(site: Site) -> None:
    """`kubectx NAME`, and `kind create cluster`, which also makes its cluster the current one."""
    words = site.words("-n|--name --config --image")
    if site.name != "kind" and words.operands and not words.has("-d"):
        site.chosen("kube")["context"] = UNKNOWN if words.operands[0] == "-" else words.operands[0]
    elif words.operands[:2] == ["create", "cluster"]:
        site.chosen("kube")["context"] = f"kind-{words.value('--name') or 'kind'}"


def aws(site: Site) -> None:
    words = site.words("--profile --region --output --endpoint-url --query --alias --exclude --include --acl")
    service, verb, *rest = [*words.operands, "", ""]
    if not verb or service == "configure" or "help" in (verb, *rest[:1]):
        return
    if verb == "update-kubeconfig":
        site.chosen("kube")["context"] = words.value("--alias") or UNKNOWN
    downloads = verb in ("cp", "sync") and not words.operands[-1].startswith(("s3://", "$"))
    is_local = verb == "update-kubeconfig" or service == "sso"
    changes = not (_CLOUD_READS.match(verb) or downloads or is_local or _only_tries(words))
    if endpoint := words.value("--endpoint-url") or site.variable("AWS_ENDPOINT_URL"):
        site.reach(endpoint, changes=changes)
    else:
        buckets(site, changes=changes)
    if not is_this_machine(known_host(hosts_in(endpoint)[0])):
        _note(site, "cloud", [words.value("--profile") or aws_profile(site)], changes=changes)


def aws_profile(site: Site) -> str:
    scope = site.call.scope
    if "aws-vault" in scope.via:
        return site.chosen("aws").get("profile", UNKNOWN)
    if "AWS_ACCESS_KEY_ID" in scope.variables and site.variable("AWS_ACCESS_KEY_ID"):
        return UNKNOWN  # Keys do not say whose they are.
    return site.variable("AWS_VAULT", "AWS_PROFILE", "AWS_DEFAULT_PROFILE") or "default"


def aws_vault(site: Site) -> None:
    for word in site.call.line.operands[:1]:
        site.chosen("aws")["profile"] = word.text


def _group_changes(words: Words) -> bool:
    """gcloud and az put their verb after any number of groups, so the first word that is a verb decides."""
    verbs = (word for word in words.operands if _CLOUD_READS.match(word) or _CLOUD_WRITES.match(word))
    return not (_CLOUD_READS.match(next(verbs, "")) or _only_tries(words))


def google(site: Site) -> None:
    words = site.words("--project_id|--project --configuration --account --zone --region --format --filter")
    chosen = site.chosen("gcloud")
    match words.operands:
        case ["config", "set", "project" | "core/project", project]:
            chosen["project"] = project
        case ["config", "configurations", "activate", name]:
            chosen.update(configuration=name, project="")
        case [*_, "get-credentials", _]:
            site.chosen("kube")["context"] = UNKNOWN
    if not words.operands or words.operands[0] in ("config", "auth", "components", "init", "topic"):
        return
    copies = {"cp", "rsync"}.intersection(words.operands[:2]) and not words.operands[-1].startswith(("gs://", "$"))
    changes = _group_changes(words) and not copies
    buckets(site, changes=changes)
    _note(site, "cloud", _google_names(site, words), changes=changes)


def _google_names(site: Site, words: Words) -> list[str]:
    """The project, and the configuration if that is what chose it."""
    if project := words.value("--project") or site.variable("CLOUDSDK_CORE_PROJECT"):
        return [project]
    chosen, folder = site.chosen("gcloud"), site.variable("CLOUDSDK_CONFIG") or "~/.config/gcloud"
    named = words.value("--configuration") or site.variable("CLOUDSDK_ACTIVE_CONFIG_NAME")
    if chosen.get("project") and not named:
        return [chosen["project"]]
    name = named or chosen.get("configuration") or (site.text(f"{folder}/active_config") or "").strip()
    settings = site.text(f"{folder}/configurations/config_{name or 'default'}") or ""
    return [name, *re.findall(r"(?m)^project\s*=\s*(\S+)", settings)]


def azure(site: Site) -> None:
    words = site.words("-s|--subscription -g|--resource-group -n|--name -o|--output --query --context")
    if words.operands[:2] == ["account", "set"]:
        site.chosen("az")["subscription"] = words.value("--subscription", "--name")
    if words.operands[:2] == ["aks", "get-credentials"]:
        site.chosen("kube")["context"] = words.value("--context") or words.value("--name")
    if not words.operands or words.operands[0] in ("account", "login", "logout", "config", "extension", "bicep"):
        return
    named = words.value("--subscription") or site.chosen("az").get("subscription", "")
    profile = site.text(f"{site.variable('AZURE_CONFIG_DIR') or '~/.azure'}/azureProfile.json")
    _note(site, "cloud", _subscription(profile, named), changes=_group_changes(words))


def _subscription(profile: str | None, named: str) -> list[str]:
    """A subscription's name and its id, since a command or a list may give either."""
    try:
        for entry in json.loads(profile or "")["subscriptions"]:
            names = [str(entry["name"]), str(entry["id"])]
            if named in names if named else entry.get("isDefault"):
                return names
    except (ValueError, KeyError, TypeError, RecursionError):
        return [named or ("" if profile == "" else UNKNOWN)]
    return [named]


def deployer(site: Site) -> None:
    """Terraform and its like act as the profile that the clouds' own commands would."""
    words = Words(site.call.line)
    verbs = words.operands[1:2] if words.operands[:1] in (["state"], ["run-all"]) else words.operands[:1]
    if not verbs or verbs[0] in ("fmt", "validate", "version", "help") or words.has("--help", "-help"):
        return
    profile = site.words("--aws-profile|--profile").value("--profile") or aws_profile(site)
    others = [site.variable("GOOGLE_PROJECT", "CLOUDSDK_CORE_PROJECT"), site.variable("ARM_SUBSCRIPTION_ID")]
    _note(site, "cloud", [profile, *others], changes=verbs[0] not in _DEPLOY_READS)
    named_addresses(site)

"""How each real agent runs headless against the scripted model. Nothing here sets up a hook.

`{model}` stands for the model's address, and `{home}` for the test's home.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

KEY = "dummy-key-for-the-scripted-model"


def call(name, **arguments):
    return {"name": name, "input": arguments}


@dataclass(frozen=True)
class Recipe:
    program: str
    arguments: list[str]
    """Those before the prompt."""
    env: dict[str, str]
    shell: Callable[[str], dict]
    write: Callable[[str, str], dict]
    read: Callable[[str], dict]
    files: dict[str, dict] = field(default_factory=dict)
    """JSON, by its path under the home."""


def _patch(path, content):
    lines = "".join(f"+{line}\n" for line in content.splitlines())
    return {"name": "apply_patch", "input": f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"}


def _described_bash(command):
    return call("bash", command=command, description="Run it")


CODEX_SETTINGS = [
    f"--config={setting}"
    for setting in (
        'model="gpt-5.5"',
        'model_provider="mock"',
        'model_providers.mock={name="mock",base_url="{model}/v1",env_key="MOCK_API_KEY",wire_api="responses"}',
        "check_for_update_on_startup=false",
        "analytics.enabled=false",
        "feedback.enabled=false",
        "features.plugins=false",
    )
]

RECIPES = {
    "claude-code": Recipe(
        "claude",
        ["--allowedTools=Bash,Read,Write,Edit", "--output-format=json", "--permission-mode=default", "-p"],
        {
            "ANTHROPIC_BASE_URL": "{model}",
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": "{home}/.tmp",
            **{f"DISABLE_{name}": "1" for name in ("AUTOUPDATER", "TELEMETRY", "ERROR_REPORTING")},
        },
        shell=lambda command: call("Bash", command=command),
        write=lambda path, content: call("Write", file_path=path, content=content),
        read=lambda path: call("Read", file_path=path),
    ),
    "codex": Recipe(
        "codex",
        ["exec", *CODEX_SETTINGS, "--sandbox=danger-full-access"],
        {"MOCK_API_KEY": KEY},
        shell=lambda command: call("exec_command", cmd=command),
        write=_patch,
        read=lambda path: call("exec_command", cmd=f"cat {path}"),
    ),
    "gemini-cli": Recipe(
        "gemini",
        ["--model=gemini-2.5-flash", "--approval-mode=yolo", "-p"],
        {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": "{model}", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        shell=lambda command: call("run_shell_command", command=command),
        write=lambda path, content: call("write_file", file_path=path, content=content),
        read=lambda path: call("read_file", file_path=path),
        files={
            ".gemini/settings.json": {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
                "telemetry": {"enabled": False},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            }
        },
    ),
    "copilot": Recipe(
        "copilot",
        ["--allow-all-tools", "--allow-all-paths", "-p"],
        {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "mock",
            "COPILOT_PROVIDER_BASE_URL": "{model}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
        },
        shell=_described_bash,
        write=lambda path, content: call("create", path=path, file_text=content),
        read=lambda path: call("view", path=path),
    ),
    "dsh": Recipe(
        "dsh",
        ["--profile", "headless"],
        {
            "DSH_HOME": "{home}/.dsh",
            "DEEPSEEK_API_KEY": KEY,
            "DEEPSEEK_BASE_URL": "{model}",
            "DSH_TELEMETRY_DISABLED": "1",
            "DSH_PERMISSION_MODE": "danger-full-access",
        },
        shell=_described_bash,
        write=lambda path, content: call("write", file_path=path, content=content),
        read=lambda path: call("read", file_path=path),
    ),
    "opencode": Recipe(
        "opencode",
        ["run"],
        {
            "MODEL_URL": "{model}/v1",
            "npm_config_offline": "true",
            **{
                f"OPENCODE_DISABLE_{name}": "1"
                for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE")
            },
        },
        shell=_described_bash,
        write=lambda path, content: call("write", filePath=path, content=content),
        read=lambda path: call("read", filePath=path),
        files={
            ".config/opencode/opencode.json": {
                "model": "mock/mock",
                "autoupdate": False,
                "share": "disabled",
                "permission": "allow",
                "provider": {
                    "mock": {
                        "npm": "@ai-sdk/openai-compatible",
                        "models": {"mock": {}},
                        "options": {"baseURL": "{env:MODEL_URL}", "apiKey": KEY},
                    }
                },
            }
        },
    ),
}

"""Credentials that their shape gives away, as RE2 patterns by kind."""

TOKENS = {
    "age-key": r"AGE-SECRET-KEY-1[0-9A-Z]{50,}",
    "anthropic-key": r"sk-ant-[a-z]+\d*-[\w-]{20,}",
    "atlassian-token": r"ATATT3[\w=-]{40,}",
    "aws-access-key": r"(?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{16}\b",
    "databricks-token": r"dapi[0-9a-f]{32}\b",
    "digitalocean-token": r"do[opr]_v1_[0-9a-f]{40,}",
    "docker-token": r"dckr_[op]at_[\w-]{20,}",
    "doppler-token": r"dp\.(?:pt|st|sa|ct)\.[\w.-]{30,}",
    "github-token": r"gh[pousr]_[0-9A-Za-z]{20,}|github_pat_\w{30,}",
    "gitlab-token": r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{20,}(?:\.[\w-]+)*",
    "google-key": r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{30,}",
    "grafana-token": r"gl(?:sa|c)_[\w+/=]{30,}",
    "groq-key": r"gsk_[0-9A-Za-z]{40,}",
    "huggingface-token": r"hf_[0-9A-Za-z]{30,}",
    "jwt": r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}",
    "linear-key": r"lin_api_[0-9A-Za-z]{30,}",
    "npm-token": r"npm_[0-9A-Za-z]{30,}",
    "openai-key": r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|sk-[0-9A-Za-z]{20,}",
    "pypi-token": r"pypi-Ag[\w-]{40,}",
    "sendgrid-key": r"SG\.[\w-]{16,}\.[\w-]{30,}",
    "shopify-token": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",
    "slack-token": r"xox[abeoprs]-\d[\w-]{10,}|xapp-\d-[\w-]{10,}",
    "stripe-key": r"[sr]k_(?:live|test)_[0-9A-Za-z]{10,}|whsec_[0-9A-Za-z+/]{24,}",
    "tailscale-key": r"tskey-[a-z]+-[\w-]{20,}",
    "terraform-token": r"[0-9A-Za-z]+\.atlasv1\.[\w=-]{40,}",
    "vault-token": r"hv[sbr]\.[\w-]{24,}",
    "xai-key": r"xai-[0-9A-Za-z]{40,}",
}

# Here only the group is secret: rules still need the host.
WEBHOOKS = {
    "discord-webhook": r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{30,})",
    "slack-webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})",
    "telegram-token": r"(?:\b|bot)\d{8,10}:(AA[\w-]{30,})",
}

# The body is matched by its alphabet, not up to the footer: a key may be cut off, and two markers in source code
# must not swallow what lies between them. Lines may be JSON-escaped, or numbered as a Read tool shows them.
_BREAK = r"(?:\s|\\+[nr]|\n *\d+(?:\t|\?|[:|-])|\n[+>#-])"
_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*"
_BASE64 = r"[0-9A-Za-z+/=]"
PRIVATE_KEY = (
    rf"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:{_BREAK}|{_HEADER})*"
    rf"((?:{_BASE64}+{_BREAK}*)+?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
    rf"|{_BASE64}{{16,}}(?:{_BREAK}+{_BASE64}{{16,}})*)"
)

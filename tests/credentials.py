"""Made-up credentials. They are built at run time, so that no scanner takes this repository for a leak."""

import random
import string

ALPHANUMERIC = string.ascii_letters + string.digits


def drawn(seed, length=16, alphabet=ALPHANUMERIC):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def _pem(label):
    body = "\n".join(drawn(f"pem {line}", 64) for line in range(4))
    return f"-----BEGIN {label}-----\n{body}\n-----END {label}-----"


MADE_UP = {
    "github": "ghp_" + drawn("github", 36),
    "aws": "AKIA" + drawn("aws", 16, string.ascii_uppercase + "234567"),
    "stripe": "sk_live_" + drawn("stripe", 24),
    "slack": "xoxb-" + drawn("team", 12, string.digits) + "-" + drawn("slack", 24),
    "openai": "sk-proj-" + drawn("openai", 48),
    "pem": _pem("RSA PRIVATE KEY"),
    "password": drawn("password"),
}


def filled(value):
    """JSON data with a credential in place of each name such as `{{github}}`."""
    if isinstance(value, dict):
        return {key: filled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item) for item in value]
    for name, credential in MADE_UP.items() if isinstance(value, str) else ():
        value = value.replace("{{" + name + "}}", credential)
    return value

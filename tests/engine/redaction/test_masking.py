import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modgate_engine.redaction import mask_secrets, mask_value, redact_text
from modgate_engine.redaction.names import may_hold_secret
from modgate_engine.redaction.settings import lines_of, secret_values
from tests.credentials import ALPHANUMERIC, MADE_UP, drawn

PASSWORD, GITHUB, PEM = MADE_UP["password"], MADE_UP["github"], MADE_UP["pem"]
RED, PLAIN = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"

ALPHABETS = [
    ALPHANUMERIC,
    string.ascii_letters,
    string.ascii_lowercase,
    string.ascii_lowercase + string.digits,
    "0123456789abcdef",
    ALPHANUMERIC + "+/",
    ALPHANUMERIC + "!@#$%^&*()-_=+",
]

OUTPUTS = [
    "DB_PASSWORD=SECRET",
    "export DB_PASSWORD='SECRET'",
    "     3\tDB_PASSWORD=SECRET\r\n",
    "deploy/app.conf:3:DB_PASSWORD=SECRET",
    '["PATH=/bin","DB_PASSWORD=SECRET","A=b"]',
    'const apiKey: string = "SECRET";',
    "env:\n  - name: DB_PASSWORD\n    value: SECRET\n",
    'env:\n  - name: "DB_PASSWORD"\n    value: "SECRET"\n',
    "  12\t  - name: DB_PASSWORD\n  13\t    value: SECRET\n",
    "a.yml:12:  - name: DB_PASSWORD\na.yml-13-    value: SECRET\n",
    "- value: SECRET\n  name: API_TOKEN\n",
    '{\n  "name": "DB_PASSWORD",\n  "value": "SECRET"\n}',
    '{"value":"SECRET","name":"DB_PASSWORD"}',
    json.dumps('[{"name":"DB_PASSWORD","value":"SECRET"}]'),
    '{"Name": "/shop/db/password", "Type": "SecureString", "Value": "SECRET"}',
    '{"ParameterKey": "DbPassword", "ParameterValue": "SECRET"}',
    "[map[name:DB_PASSWORD value:SECRET] map[name:A]]",
    '<add key="ApiKey" value="SECRET" />',
    "    DB_PASSWORD:  SECRET",
    "dev  41  0.0 mysql -u root -pSECRET shop",
    "dev  41  0.0 /usr/bin/redis-server *:6379 --requirepass SECRET",
    "dev  41  0.0 node server.js --api-key=SECRET --port 80",
    "dev  41  0.0 java -Dspring.datasource.password=SECRET -jar a.jar",
    "dev  41  0.0 sshpass -p SECRET ssh web1",
    "dev  41  0.0 curl -u admin:SECRET https://shop.test",
    "dev  41  0.0 npm start HOME=/home/dev DB_PASSWORD=SECRET TERM=xterm",
    "<password>SECRET</password>",
    f"{RED}DB_PASS{PLAIN}WORD=SECRET",
]


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_random_values_under_a_secret_name_are_masked(alphabet):
    values = [drawn(seed, 16, alphabet) for seed in range(300)]
    masked = mask_secrets("".join(f"DB_PASSWORD={value}\n" for value in values))
    assert sum(value[:6] in masked or value[-6:] in masked for value in values) <= 1


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_password_is_masked_as_programs_print_it(output):
    masked = mask_secrets(output.replace("SECRET", PASSWORD))
    before, after = output.split("SECRET")
    assert masked.startswith(before + "[redacted:") and masked.endswith("]" + after)
    assert PASSWORD[:5] not in masked and PASSWORD[-5:] not in masked
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "POSTGRES_PASSWORD=postgres",
        "DB_PASSWORD=${DB_PASSWORD}",
        "API_KEY=your-api-key-here",
        "TOKEN_TTL=86400000",
        "- name: LOG_LEVEL\n  value: a1b2c3d4e5f6\n",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db-1a2b3c\n",
        "    private_key: PKCS7PrivateKeyTypes,",
        "    proxy_auth=proxy.raw_auth,",
        "cookie=Cookie.from_json(json['cookie']),",
        'TOKEN_INVALID = "TokenInvalidSdJwt"',
        f'apiKey: "pk_live_{PASSWORD}"',
        f'password_hash = "$2b$12${PASSWORD}"',
        "docker run -p 3306:3306 mysql:8.0.36",
        "dev  41  0.0 vault agent --token-file /run/secrets/token1",
    ],
)
def test_look_alikes_stay(text):
    assert mask_secrets(text) == text


@given(st.lists(st.integers(0, len(GITHUB)), max_size=4), st.sampled_from([RED, PLAIN, "\\u001b[0m"]))
def test_colour_codes_hide_no_token(places, code):
    coloured = GITHUB
    for place in sorted(places, reverse=True):
        coloured = coloured[:place] + code + coloured[place:]
    for hide in (mask_secrets, redact_text):
        assert hide(f"use {coloured} now").replace(code, "").split()[1] in ("[redacted:github-token]", "[redacted]")


def test_data_is_masked_by_the_names_of_its_fields():
    data = {"env": [{"name": "DB_PASSWORD", "value": PASSWORD}, {"name": "BUILD", "value": "a1b2c3d4"}]}
    data |= {"apiKey": PASSWORD, "nextPageToken": "x9Kq2Lm8Zr4Tn7Wb"}
    masked = json.dumps(mask_value(data))
    assert PASSWORD not in masked and "a1b2c3d4" in masked and "x9Kq2Lm8Zr4Tn7Wb" in masked


@pytest.mark.parametrize(
    "settings",
    [
        "DB_PASSWORD=plain old words\n",
        'export DB_PASSWORD="plain old words" # rotated\r\n',
        "db:\n  password: 'plain old words'\n",
        "db:\n  password: |\n    plain old words\nport: 1\n",
        '{"db": {"host": "db.shop.internal", "password": "plain old words"}}',
        "[default]\naws_secret_access_key = plain old words\n",
    ],
)
def test_the_values_of_a_settings_file_are_masked_wherever_they_turn_up(settings):
    known = secret_values(f"HOST=db.shop.internal\nAPI_KEY=short\nTOKEN=your-token-goes-here\n{settings}")
    assert known == {"plain old words"}
    assert mask_secrets(f"denied: plain {RED}old{PLAIN} words.", known) == "denied: [redacted:project-secret]."


def test_each_line_of_a_long_value_is_secret():
    text = f'PORT=1\nSIGNING_KEY="{PEM}"\n# a note\nHOST=a\n'
    assert [line.text for line in lines_of(text) if not line.is_secret] == ["PORT=1", "# a note", "HOST=a", ""]
    assert secret_values(text) == set(PEM.splitlines()[1:-1])


def test_names():
    secret = "API_KEY GH_PAT DB_PASS SENTRY_DSN DATABASE_URL AZURE_STORAGE_CONNECTION_STRING dbPassword SECRET_KEY_BASE"
    plain = "NEXT_PUBLIC_API_KEY STRIPE_PUBLISHABLE_KEY CACHE_KEY TOKEN_FILE MAX_TOKEN SSH_AUTH_SOCK PWD API_URL"
    assert [name for name in f"{secret} {plain}".split() if may_hold_secret(name)] == secret.split()

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modgate_engine import Event
from modgate_engine.facts import facts
from modgate_engine.redaction import (
    REDACTED,
    mask_secrets,
    reads_secret,
    redact_args,
    redact_lines,
    redact_text,
    redact_texts,
    redact_value,
    secret_kinds,
    summarise,
)
from tests.engine.rego.packs import WORKSPACE

# Built from parts, so that no scanner takes this file for a leak.
RANDOM = "q7Zr2Lm9Xv4Kp8Tn3Wb6Yc1Hd5Jf0Gs7Ae2U"
GITHUB = "ghp_" + RANDOM
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{RANDOM * 2}\n{RANDOM}\nAb==\n-----END OPENSSH PRIVATE KEY-----"

COMMANDS = """
mysql -u root -pSECRET shop
mysql -h mongo -p'SECRET' shop
sudo docker exec db mysqldump --password=SECRET shop
docker exec db sh -c "mysql -pSECRET shop"
bash -c 'mysql -pSECRET'
find . -name '*.sql' -exec mysql -pSECRET {} +
tool --password SECRET
tool --client-secret=SECRET --verbose
tool --api-key "SECRET"
curl -u admin:SECRET https://example.com
curl -sSu admin:SECRET https://example.com
curl https://example.com/mysql --user=admin:SECRET
curl -u SECRET: https://example.com
curl -H 'Authorization: Bearer SECRET' https://example.com
curl -H 'X-Api-Key:SECRET' https://example.com
curl -H 'Cookie: a=b; sid=SECRET' https://example.com
curl 'https://example.com/?page=2&access_token=SECRET&x=1'
curl -d '{"user":"a","password":"SECRET"}' https://example.com
curl 'https://example.com/a?X-Amz-Signature=0123456789abcdefSECRET'
sshpass -p SECRET ssh -p 22 host
redis-cli -a SECRET ping
docker login -u me -p SECRET registry.example.com
openssl enc -aes256 -k SECRET
openssl rsa -passin pass:SECRET
openssl passwd -6 SECRET
keytool -storepass SECRET
htpasswd -b users me SECRET
smbclient -U me%SECRET //host/share
psql postgres://app:SECRET@db:5432/shop
git clone https://me@corp.com:SECRET@example.com/a.git
twine upload -u me -p SECRET dist
nmcli dev wifi connect home password SECRET
mc alias set a http://host user SECRET
env SENTRY_KEY=SECRET CACHE_KEY=a make
sqlplus scott/SECRET@db
env PGPASSWORD=SECRET psql
docker run -e 'DB_PASSWORD=two SECRET' image
kubectl create secret generic a --from-literal=password=SECRET
aws configure set aws_secret_access_key SECRET
npm config set //registry.example.com/:_authToken SECRET
gh secret set NAME --body SECRET
java -Dspring.datasource.password=SECRET -jar a.jar
mysql -e "CREATE USER a IDENTIFIED BY 'SECRET'"
psql -c "ALTER ROLE a WITH PASSWORD 'SECRET'"
python -c "connect(password='SECRET')"
python -c "get(url, auth=('me', 'SECRET'))"
""".strip().splitlines()

TEXTS = [
    "echo 'root:SECRET' | sudo chpasswd",
    "echo SECRET | sudo -S ls",
    "printf '%s' SECRET | docker login -u me --password-stdin",
    "chpasswd <<< root:SECRET",
    "chpasswd <<EOF\na:SECRET\nb:SECRET\nEOF",
    "mysql \\\n  -pSECRET",
    'curl -d "{\\"token\\":\\"SECRET\\"}" x',
    'export A_TOKEN="${A_TOKEN:-SECRET}"',
    "db:\n  password: SECRET\n",
    "<password>SECRET</password>",
    "Server=db;User Id=a;Pwd=SECRET;",
    "PASSWORD=$'SECRET' a",
    "machine example.com login me password SECRET",
    "os.environ['API_KEY'] = 'SECRET'",
]

HARMLESS = """
mkdir -p dir
mkdir mongo -p data
ssh -p 22 host
docker run --name mongo -p 27017:27017 -u 1000:1000 mongo
find /var/lib/mysql -print
mysql -u root -p shop
kubectl --context=prod delete secret db-password
tool --password-file /run/secrets/db --token-ttl 5m --no-password db
tool --token $TOKEN --password=${PASSWORD} --private-key ~/.ssh/id_rsa
tool --max-tokens 100 --key name --author me --bypass=all
curl -u me:$TOKEN -H 'Authorization: Bearer $TOKEN' http://localhost:8080/a@b
env GOOGLE_APPLICATION_CREDENTIALS=/etc/key.json PWD=work USE_AUTH=always make
git clone ssh://git@example.com:22/a.git
git commit -m 'Reset the password when a token expires'
openssl req -keyout key.pem -key in.pem
docker pull example.com/auth:1.2
cat /etc/passwd .env secrets/token.txt
pip install sk-learn task-queue-for-very-long-names
""".strip().splitlines()


@pytest.mark.parametrize("secret", ["hunter2", "pä55wörd!"])
@pytest.mark.parametrize("template", COMMANDS + TEXTS)
def test_a_secret_leaves_the_text(template, secret):
    redacted = redact_text(template.replace("SECRET", secret))
    assert secret[-4:] not in redacted
    assert REDACTED in redacted
    assert redact_text(redacted) == redacted


@pytest.mark.parametrize("template", COMMANDS)
def test_a_secret_leaves_the_arguments_and_the_others_stay(template):
    name, *args = shlex.split(template.replace("SECRET", "hunter2"))
    for before, after in zip(args, redact_args(name, args), strict=True):
        assert "hunter2" not in after
        assert after == before or "hunter2" in before


@pytest.mark.parametrize("template", [*COMMANDS, *TEXTS, GITHUB, KEY, f"A={RANDOM}"])
def test_a_secret_is_found_among_many_texts_as_it_is_alone(template):
    text = template.replace("SECRET", "hunter2")
    assert redact_texts(["a", text, "b"]) == ["a", redact_text(text), "b"]
    lines = [("ls", ["a"]), ("echo", [text]), ("sudo", text.split()), ("ls", ["b"])]
    assert list(redact_lines(lines)) == [redact_args(name, args) for name, args in lines]


@pytest.mark.parametrize("template", [*COMMANDS, *TEXTS[:8], "DB_PASSWORD=SECRET; migrate $DB_PASSWORD"])
def test_a_secret_reaches_neither_the_facts_nor_the_recorded_call(template):
    found = facts(Event("Bash", {"command": template.replace("SECRET", "hunter2")}, cwd=WORKSPACE.root), WORKSPACE)
    assert "hunter2" not in json.dumps([found.document, found.call])


@pytest.mark.parametrize("command", HARMLESS)
def test_what_is_no_secret_stays_visible_to_rules(command):
    name, *args = shlex.split(command)
    assert redact_args(name, args) == args
    assert redact_text(command) == command


def test_a_program_decides_what_its_flags_mean():
    assert redact_args("mysql", ["-pMyPassword", "shop"]) == [f"-p{REDACTED}", "shop"]
    assert redact_args("psql", ["--password", "shop"]) == ["--password", "shop"]
    assert redact_args("gcloud", ["--secret=prod-db"]) == ["--secret=prod-db"]


def test_what_follows_a_secret_stays():
    assert redact_text('bash -c "mysql -pabc" && rm "x"') == f'bash -c "mysql -p{REDACTED}" && rm "x"'
    assert redact_text("TOKEN='a b'c x") == f"TOKEN='{REDACTED}'{REDACTED} x"
    assert redact_text("TOKEN=abc;rm x") == f"TOKEN={REDACTED};rm x"
    assert redact_text("TOKEN=$(cat .env)") == "TOKEN=$(cat .env)"


def test_commands_that_read_a_password_are_known():
    assert reads_secret("chpasswd", [])
    assert reads_secret("docker", ["login", "--password-stdin"])
    assert not reads_secret("sudo", ["tee", "-S"])


def test_data_is_redacted_by_key_and_by_content():
    data = {
        "password": 1234,
        "env": [{"name": "API_KEY", "value": "abc"}],
        "argv": ["mysql", "-pabc"],
        "note": f"use {GITHUB}",
        "auth": True,
        "key": "PROJ-1",
    }
    assert redact_value(data) == {
        **data,
        "password": REDACTED,
        "env": [{"name": "API_KEY", "value": REDACTED}],
        "argv": ["mysql", f"-p{REDACTED}"],
        "note": f"use {REDACTED}",
    }


def test_a_summary_says_nothing_of_the_password():
    assert summarise("password=a") == summarise("password=longer") != summarise("user=a")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (GITHUB, "github-token"),
        (f"GITHUB_TOKEN={GITHUB}", "github-token"),
        (f"sk-ant-api03-{RANDOM}", "anthropic-key"),
        (KEY, "private-key"),
        (KEY[:120], "private-key"),
        (KEY.replace("\n", "\\n"), "private-key"),
        ("".join(f"{number:6}\t{line}\n" for number, line in enumerate(KEY.splitlines())), "private-key"),
        (f"postgres://app:{RANDOM}@db/shop", "url-password"),
        (f"aws_secret_access_key = {RANDOM}", "assigned-secret"),
        (f'{{"client_secret": "{RANDOM}"}}', "assigned-secret"),
        (f"> Authorization: Basic {RANDOM}", "authorization"),
    ],
)
def test_evident_secrets_are_masked_and_named(text, kind):
    assert secret_kinds(text) == [kind]
    assert RANDOM[:12] not in mask_secrets(text)
    assert RANDOM[:12] not in redact_text(text)


@pytest.mark.parametrize(
    "code",
    [
        "password = request.form['password']",
        "token: str = base64url2bytes(raw)",
        'const apiKey = process.env.API_KEY ?? "your-api-key-here";',
        "DATABASE_URL=postgres://postgres:postgres@localhost/app",
        'url = f"https://{user}:{password}@{host}"',
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        'HEAD = "-----BEGIN PRIVATE KEY-----"\nrun()\nFOOT = "-----END PRIVATE KEY-----"',
        "def sign(private_key: ed25519.Ed25519PrivateKey):",
        "Signature: 8a477f597d28d172789f06886806bc55",
        'secret_name = "a1b2c3d4e5"',
    ],
)
def test_ordinary_code_is_not_masked(code):
    assert mask_secrets(code) == code


PIECES = [
    "mysql ",
    "curl ",
    "-p",
    "-u ",
    "token",
    "=",
    ":",
    "'",
    '"',
    "\\",
    " ",
    "\n",
    "://",
    "@",
    "a",
    "$",
    "\ud800",
    "é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_a_token_is_found_after_any_text(text):
    for redact in (redact_text, mask_secrets):
        assert RANDOM not in redact(f"{text} {GITHUB}")
    assert len(redact_args("mysql", text.split(" "))) == len(text.split(" "))


def test_a_secret_is_found_after_a_megabyte():
    filler = "token_count=1 \ud800 ordinary text and more of it, line after line\n" * 20_000
    assert redact_text(filler + "mysql -pabc") == f"{filler}mysql -p{REDACTED}"

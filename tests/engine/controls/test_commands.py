"""Command patterns, held against the facts of real spellings."""

import pytest

from modgate_engine.controls.commands import CommandPattern
from modgate_engine.errors import InputError
from tests.engine.facts.reading import PROJECT, read

FILES = {f"{PROJECT}/deploy.sh": "echo deploying\n"}
FITS = [
    ("alembic upgrade --tag=prod", "alembic upgrade head --tag prod"),
    ("alembic upgrade --tag=prod", "sudo uv run alembic --tag prod -c a.ini upgrade head"),
    ("alembic upgrade --tag prod", "python -m alembic upgrade head --tag=prod"),
    ("git\u00a0tag cafe\u0301", "git tag café"),
    ("git push -f", "git -C sub push origin main --force"),
    ("git push --force", "git push -uf origin main"),
    ("kubectl delete -n prod", "k --namespace=prod delete pod a"),
    ("kubectl delete * --context=prod-*", "kubectl --context prod-eu delete pod"),
    ("terraform apply -auto-approve", "terraform -chdir=infra apply --auto-approve"),
    ("shipit deploy", "shipit --config ci.yml deploy"),
    ("shipit -rf", "shipit -f -r"),
    ("sudo rm", "sudo -u root /bin/rm a"),
    ("python manage.py flush", "python3 ./manage.py flush --noinput"),
    ("pnpm deploy --prod", "pnpm deploy --prod"),
    ("redis-cli flushall", "redis-cli -h cache flushall"),
    ("./deploy.sh prod", "bash deploy.sh prod"),
    ("RAILS_ENV=production rails db:migrate", "export RAILS_ENV=production; bundle exec rails db:migrate"),
    ("git commit -m 'a b'", 'git commit --message="a b"'),
]
DOES_NOT_FIT = [
    ("alembic upgrade --tag=prod", "alembic upgrade head --tag production"),
    ("alembic upgrade --tag=prod", "alembic downgrade --tag=prod upgrade"),
    ("alembic upgrade --tag=prod", "echo alembic upgrade --tag=prod"),
    ("git push --force", "git push --force-with-lease"),
    ("git commit --no-verify", "git commit -m --no-verify"),
    ("kubectl delete", "kubectl -n delete get pods"),
    ("kubectl delete *", "kubectl delete"),
    ("shipit -f", "shipit -config"),
    ("sudo rm", "rm a"),
    ("npm publish", "npm run publish"),
    ("RAILS_ENV=production rails db:migrate", "RAILS_ENV=test rails db:migrate"),
]


def fits(pattern, command):
    return any(map(CommandPattern.parse(pattern).matches, read(command, files=FILES)["commands"]))


@pytest.mark.parametrize(("pattern", "command"), FITS)
def test_wrappers_order_and_spelling_make_no_difference(pattern, command):
    assert fits(pattern, command)


@pytest.mark.parametrize(("pattern", "command"), DOES_NOT_FIT)
def test_look_alikes_do_not_fit(pattern, command):
    assert not fits(pattern, command)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("", "is empty"), ("curl * | sh", "name one command"), ("--force", "names no program"), ("a 'b", "not closed")],
)
def test_a_pattern_that_could_never_fit_is_refused(pattern, cause):
    with pytest.raises(InputError, match=cause):
        CommandPattern.parse(pattern)

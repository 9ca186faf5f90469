"""A browser without scripts: it reads pages, and sends their forms with the fields that they hold."""

from functools import lru_cache

from bs4 import BeautifulSoup
from fastapi.testclient import TestClient

from modgate_core.api.app import create_app
from modgate_core.services.audit import CONSOLE

_app = lru_cache(maxsize=1)(create_app)


class Page:
    def __init__(self, client, response):
        self.client = client
        self.response = response
        self.status = response.status_code
        self.html = BeautifulSoup(response.text.replace("\r\n", "\n"), "html.parser")

    @property
    def text(self):
        return " ".join(self.html.body.get_text().split())

    def texts(self, selector):
        return [" ".join(found.get_text().split()) for found in self.html.select(selector)]

    @property
    def written(self):
        """The first text area's value."""
        return _value(self.html.textarea)

    def follow(self, label):
        return self.client.get(self._named("a", label)["href"])

    def press(self, label, **typed):
        """Press the first button with that label, having typed into its form."""
        button = self._named("button:not([type=button])", label)
        form = button.find_parent("form")
        fields = {field["name"]: _value(field) for field in form.select("[name]:not(button)") if _is_sent(field)}
        assert typed.keys() <= {field["name"] for field in form.select("[name]")}
        if button.get("name"):
            fields[button["name"]] = button["value"]
        # A browser sends every line break as CRLF.
        sent = {name: str(value).replace("\n", "\r\n") for name, value in (fields | typed).items()}
        return self.client.post(button.get("formaction", form["action"]), sent)

    def _named(self, selector, label):
        named = [
            found
            for found in self.html.select(selector)
            if label in (found.get_text().strip(), found.get("aria-label"))
        ]
        assert named, f"no {label!r} in: {self.text}"
        return named[0]


class Client:
    def __init__(self, core, role=None, name=""):
        self.http = TestClient(_app(core))
        if role:
            self.token, secret = core.access.create_token(CONSOLE, role, name=name)
            self.csrf = (
                self.get("/portal/sign-in").press("Sign in", token=secret).html.select_one("[name=csrf]")["value"]
            )

    @classmethod
    def over(cls, http, token):
        """Signed in through an `httpx.Client` that follows redirects."""
        client = cls.__new__(cls)
        client.http = http
        client.get("/portal/sign-in").press("Sign in", token=token)
        return client

    def get(self, url, **query):
        return Page(self, self.http.get(url, params=query or None))

    def post(self, url, fields, **options):
        return Page(self, self.http.post(url, data=fields, **options))


def _is_sent(field):
    return field.get("type") not in ("checkbox", "radio") or field.has_attr("checked")


def _value(field):
    if field.name == "textarea":
        return field.get_text().removeprefix("\n")
    if field.name == "select":
        return (field.select_one("option[selected]") or field.option)["value"]
    return field.get("value", "")

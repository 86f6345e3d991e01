"""Use the admin through Django's test client as a browser would: read a form, type, submit."""

from html.parser import HTMLParser

from django.contrib.auth.models import Permission, User
from django.test import Client

LIST = "/admin/orders/order/"


def url_of(order_id, page="change"):
    return f"{LIST}{order_id}/{page}/"


def client_with(*permissions):
    """A client for a member of staff who has just these permissions."""
    user = User.objects.create_user("-".join(permissions) or "nobody", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    client = Client()
    client.force_login(user)
    return client


class Page(HTMLParser):
    """`inputs` holds what a browser would send, and `text` what it would show."""

    def __init__(self, client, response):
        super().__init__()
        assert response.status_code == 200
        self.client, self.response = client, response
        self.url = response.wsgi_request.get_full_path()
        self.html = response.content.decode()
        self.inputs, self.invalid, self.links = {}, set(), []
        self._words, self._select, self._in_template = [], None, False
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    @classmethod
    def open(cls, client, url):
        return cls(client, client.get(url, follow=True))

    def submit(self, typed=None, **more):
        data = {k: v for k, v in (self.inputs | (typed or {}) | more).items() if v is not None}
        return Page(self.client, self.client.post(self.url, data, follow=True))

    def new_lines(self, *lines):
        """What clicking "Add a line" and filling it in would add to the form."""
        first = int(self.inputs["lines-TOTAL_FORMS"])
        typed = {"lines-TOTAL_FORMS": first + len(lines)}
        for index, line in enumerate(lines, start=first):
            line = {"quantity": "1", "tax_class": "standard", **line}  # noqa: PLW2901
            typed |= {f"lines-{index}-{name}": value for name, value in line.items()}
        return typed

    def link(self, part):
        return next(link for link in self.links if part in link)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = given.get("name")
        self._in_template |= tag == "template"
        if self._in_template or "form" in given:
            return
        if "aria-invalid" in given:
            self.invalid.add(name)
        if tag == "a":
            self.links.append(given.get("href", ""))
        elif tag == "select":
            self._select = name
        elif tag == "option" and "selected" in given:
            self.inputs[self._select] = given["value"]
        elif tag == "input" and name and given["type"] != "submit":
            self._read_input(name, given)

    def _read_input(self, name, given):
        if given["type"] == "checkbox":
            if "checked" in given:
                self.inputs[name] = given.get("value", "on")
        elif name == "order":
            self.inputs.setdefault(name, []).append(given["value"])
        else:
            self.inputs[name] = given.get("value", "").replace("\n", "")

    def handle_endtag(self, tag):
        self._in_template &= tag != "template"
        if tag in {"td", "th"}:
            self._words.append(" ")

    def handle_data(self, data):
        if self.lasttag != "option":
            self._words.append(data)

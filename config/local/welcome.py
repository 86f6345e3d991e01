"""What a newcomer gets from `manage.py up`: a login, a token, samples and the addresses."""

from dataclasses import dataclass
from io import StringIO

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import transaction

from config import flower


@dataclass(frozen=True)
class Credentials:
    username: str
    password: str
    token: str


@transaction.atomic
def set_up_new_database(*, samples: bool) -> Credentials | None:
    """Create the first login and token. A database that has a login is left alone."""
    if User.objects.filter(is_staff=True).exists():
        return None
    password = flower.generated_password()  # so that one login opens both
    User.objects.create_superuser(flower.USERNAME, password=password)
    token = StringIO()
    call_command("create_token", "first-run", stdout=token)
    if samples:
        _add_samples()
    return Credentials(flower.USERNAME, password, token.getvalue().strip())


def _add_samples() -> None:
    from orders.demo.samples import add_samples
    from orders.models import Order

    if not Order.objects.exists():
        add_samples()


def banner(web_url: str, flower_url: str, credentials: Credentials | None) -> str:
    rows = {"Admin": f"{web_url}/admin/", "API docs": f"{web_url}/api/docs", "Flower": flower_url}
    if credentials:
        rows["Username"] = credentials.username
        rows["Password"] = credentials.password
        rows["API token"] = credentials.token
        note = "The login opens both the admin and Flower. Keep the token: it is shown only once."
    else:
        note = (
            f"For a new password or API token, use the commands `changepassword {flower.USERNAME}` "
            "and `create_token NAME`."
        )
    table = "\n".join(f"  {name + ':':<11}{value}" for name, value in rows.items())
    return f"\norder-recalc is running. Ctrl-C stops it.\n\n{table}\n\n{note}\n\n"

"""What an installation holds, and what of that a later version has lost."""

import csv
import io
import json
from contextlib import suppress

import sqlalchemy


def losses(old, new, path=""):
    """List each value of `old` that `new` lacks or has changed. `new` may have further keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{path}/{key} is gone" for key in old if key not in new]
        pairs = [(key, old[key], new[key]) for key in old if key in new]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        gone, pairs = [], zip(range(len(old)), old, new, strict=True)
    else:
        return [] if old == new else [f"{path} was {old!r}, and is {new!r}"]
    return gone + [loss for key, was, now in pairs for loss in losses(was, now, f"{path}/{key}")]


def read_tables(stack):
    """{table: {primary key: {column: value}}} for the whole database."""
    url = f"sqlite:///{stack.data_dir / 'db.sqlite3'}"
    if stack.postgres:
        url = sqlalchemy.make_url(stack.postgres.url).set(drivername="postgresql+psycopg")
    tables = {}
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        schema = sqlalchemy.inspect(connection)
        for table in schema.get_table_names():
            key = schema.get_pk_constraint(table)["constrained_columns"]
            tables[table] = {
                ",".join(str(row[column]) for column in key): {
                    column: _decoded(value) for column, value in row.items()
                }
                for row in connection.exec_driver_sql(f'SELECT * FROM "{table}"').mappings()
            }
    return tables


def _decoded(value):
    """SQLite gives JSON as text, in which a new key would look like a change."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def read_answers(stack, order_ids):
    """{request: answer} for all that the API and the export say of the orders and rates."""
    paths = ["/api/orders", "/api/tax-rates", "/api/shipping-rates"]
    paths += [f"/api/orders?state={state}" for state in ("current", "pending", "failed")]
    paths += [f"/api/orders/{n}{part}" for n in order_ids for part in ("", "/totals", "/history")]
    answers = {path: summary(stack.http.get(path)) for path in paths}
    export = stack.manage("export_orders").stdout
    return answers | {"export_orders": list(csv.DictReader(io.StringIO(export)))}


def summary(response):
    headers = {name: response.headers.get(name) for name in ("ETag", "Location")}
    body = response.json() if response.content else None
    if response.is_error:
        body = None  # its wording is free to change
    return {"status": response.status_code, "body": body} | {k: v for k, v in headers.items() if v}

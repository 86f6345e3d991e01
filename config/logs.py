"""The formatter behind LOG_FORMAT=json."""

import logging
from datetime import UTC, datetime

import orjson

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# Django attaches the request and Celery a task's arguments; both can hold customers' data.
_OMITTED_FIELDS = _STANDARD_FIELDS | {"request", "data"}


class JsonFormatter(logging.Formatter):
    """One JSON object per line, with the record's `extra` fields at the top level."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            # A file name can hold lone surrogates, which JSON cannot.
            "message": record.getMessage().encode(errors="backslashreplace").decode(),
        }
        entry |= {
            name: value
            for name, value in vars(record).items()
            if name not in _OMITTED_FIELDS and name not in entry
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(entry, default=str, option=orjson.OPT_NON_STR_KEYS).decode()


class Not503(logging.Filter):
    """In an outage Django would log every request. The cause is logged once, where it is met."""

    def filter(self, record: logging.LogRecord) -> bool:
        return getattr(record, "status_code", None) != 503

"""JSON responses. Views return these ready-made, so their schemas serve the docs alone."""

from typing import Any

import orjson
from django.http import HttpResponse


def json_response(body: Any, status: int = 200, **headers: str) -> HttpResponse:
    return HttpResponse(
        orjson.dumps(body, option=orjson.OPT_UTC_Z),
        status=status,
        content_type="application/json",
        headers=headers,
    )


def no_content() -> HttpResponse:
    response = HttpResponse(status=204)
    del response["Content-Type"]
    return response

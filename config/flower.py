"""Safe defaults for Flower, which by itself listens on every interface and asks for no login."""

import logging
import os
from typing import Any

from django.conf import settings

from config.datadir import DataDir

logger = logging.getLogger(__name__)

USERNAME = "admin"
PASSWORD_FILE = "flower_password"  # noqa: S105
TASK_COLUMNS = "name,args,result,state,received,runtime,uuid"


def show_arguments_and_results() -> None:
    """Flower reads the environment first, so its arguments and its file still override this."""
    os.environ["FLOWER_TASKS_COLUMNS"] = os.environ.get("FLOWER_TASKS_COLUMNS") or TASK_COLUMNS


def generated_password() -> str:
    return DataDir(settings.DATA_DIR).secret(PASSWORD_FILE, size=15)


def secure_flower(options: Any) -> None:
    """Fill in what the operator left unsaid."""
    options.address = options.address or "127.0.0.1"
    if not (options.basic_auth or options.auth or os.environ.get("FLOWER_LOGIN") == "off"):
        options.basic_auth = [f"{USERNAME}:{generated_password()}"]
        logger.info(
            "Flower's login is %s, with the password in %s",
            USERNAME,
            settings.DATA_DIR / PASSWORD_FILE,
        )

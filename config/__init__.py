"""Settings, URLs, the Celery app and process start-up."""

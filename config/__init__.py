"""Settings, URLs, the Celery app and process start-up."""

import gc

# Imports, batches and files make objects by the million, and almost no cycles. Here, since every
# process comes this way before its other imports.
gc.set_threshold(50_000)

"""Sends events to endpoints, to the Standard Webhooks specification."""

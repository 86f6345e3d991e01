"""What other systems are told: the outbox, the feed and webhooks."""

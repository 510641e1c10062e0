"""The approval card, the queue and the history."""

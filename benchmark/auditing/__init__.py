"""Verdicts on a user's own labels, the page to review them, and saved models."""

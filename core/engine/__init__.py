"""Runs pipelines: dependencies, outcomes, retries, the clock, cancelling, reuse and secrets."""

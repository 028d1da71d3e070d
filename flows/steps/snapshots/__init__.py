"""The steps that turn event logs into snapshots."""

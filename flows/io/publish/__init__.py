"""The output folder: runs, `latest/` and `history/`."""

"""The steps of the jobs that work on users and items."""

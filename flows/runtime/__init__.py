"""A run, its result, its resources and the cluster."""

"""Where frames wait between shards once memory is full."""

"""From cells as people write them to numbers, times, ids and categories."""

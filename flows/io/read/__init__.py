"""From files, buckets, databases and frames to rows of cells."""

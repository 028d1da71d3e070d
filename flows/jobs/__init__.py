"""One short file per job, which reads like its recipe."""

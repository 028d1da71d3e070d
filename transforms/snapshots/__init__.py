"""From event logs to one row per customer and date. Days count from 1970."""

"""Sources as typed views, and the account of their rows."""

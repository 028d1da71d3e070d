"""What jobs share, by subject."""

"""The in-memory representation of a study."""

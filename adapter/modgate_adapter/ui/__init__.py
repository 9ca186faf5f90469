"""`modgate ui`. The daemon imports `service` and `updates`, so those two know nothing of Textual."""

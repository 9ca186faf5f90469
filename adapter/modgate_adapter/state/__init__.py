"""The state folder: where it is, the settings, and the files that modgate keeps in it."""

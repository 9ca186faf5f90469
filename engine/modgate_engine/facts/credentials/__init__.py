"""Credentials in a call: those to hide from the record, and those that it would move to where they do not belong."""

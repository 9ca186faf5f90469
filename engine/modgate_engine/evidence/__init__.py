"""Signed records: making them, keeping them in a ledger, and verifying them."""

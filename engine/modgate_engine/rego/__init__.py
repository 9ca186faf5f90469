"""Packs: reading, checking, evaluating and testing them."""

"""Copies of what calls delete or write over, and putting them back."""

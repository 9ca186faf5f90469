"""Follows shell text as a shell would, running nothing."""

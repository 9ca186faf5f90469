"""Reads a real disk and its git repositories, for the question of what a call would lose."""

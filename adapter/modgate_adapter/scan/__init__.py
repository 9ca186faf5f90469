"""Judges the calls in the transcripts that agents have left, without running or recording one."""

"""Reads inline code for the calls that touch files, start programs or reach the network."""

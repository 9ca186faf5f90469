"""What programs do with their arguments. The tables beside this file describe them; `table.py` gives the format."""

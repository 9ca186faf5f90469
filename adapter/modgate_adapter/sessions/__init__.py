"""What an agent's session has done."""

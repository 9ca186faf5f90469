"""What a call does by its own words: the verb, its object, its target, and how it is meant."""

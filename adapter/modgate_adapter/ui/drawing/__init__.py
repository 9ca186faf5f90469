"""A mod's element tree as cells: `elements` reads it, `flex` places it and `paint` fills a `canvas`. No I/O."""

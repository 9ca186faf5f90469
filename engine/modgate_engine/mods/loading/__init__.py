"""Reading a mod's folder without running any of its code: the manifest, the modules, and what they use."""

"""One module for each part of the portal, each with a `router`."""

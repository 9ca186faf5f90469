"""The members of `$`. `serving` takes a call, and each other module serves one or a few namespaces."""

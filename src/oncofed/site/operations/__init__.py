"""A site's fixed operations. Each is a `Request` subclass, found by its name."""

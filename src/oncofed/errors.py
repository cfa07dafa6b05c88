"""Errors that a user can act on. The command line prints them without a traceback."""


class OncofedError(Exception):
    """The message names the file, the place and the remedy."""


class InputError(OncofedError):
    """A file or setting is wrong. The text may quote data, so it never leaves a site."""


class Refusal(OncofedError):
    """A site or the coordinator will not go on. The text holds no data and may be sent."""


class Interrupted(OncofedError):
    """A site or a link is missing. The study can go on from its last round."""

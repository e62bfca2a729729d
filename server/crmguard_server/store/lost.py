"""The one failure of the log from which a server does not come back by itself."""


class LogLostError(Exception):
    """The log is no longer the one that this server wrote: it is gone, replaced or damaged. The text says how."""

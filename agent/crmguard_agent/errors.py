class AgentError(Exception):
    """The flow cannot go on. The message is one line for the person."""


class Unauthorized(AgentError):
    """A server answered, and would not let this agent in."""

class AgentError(Exception):
    """The flow cannot go on. The message is one line for the person."""


class Unauthorized(AgentError):
    """A server answered, and would not let this agent in."""


class Unreadable(AgentError):
    """The task's deal is hidden from this agent, or does not exist."""


class ModelError(AgentError):
    """The model cannot be reached, or does not finish."""

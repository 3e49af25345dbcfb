"""Why a call to the host failed. Each message is written for you, or your model, to act on."""


class CallError(Exception):
    """A call failed, and the attempt goes on."""


class Denied(CallError):
    """The run's policy forbids the call. The message names the setting that would allow it."""


class Invalid(CallError):
    """The request is malformed or too large."""


class NotFound(CallError):
    """There is no such file, folder or figure."""


class Exhausted(CallError):
    """A budget is used up. There is still time to write the report."""


class ContextFull(CallError):
    """The model's context window cannot hold the request."""


class Failed(CallError):
    """Anything else, such as a full disk or a file that cannot be opened."""

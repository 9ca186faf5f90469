"""What the engine raises. Each message names the cause and, where there is one, the next step."""


class ModgateError(Exception):
    """Something that the user can put right. The message is safe to show and holds no secret."""


class InputError(ModgateError):
    """A call or a file is malformed, or past a limit."""


class PolicyError(ModgateError):
    """A pack does not load. Each line of the message starts with `file:line:` where that is known."""


class EvaluationError(ModgateError):
    """A pack loaded but gave no decision. Treat it as a deny."""

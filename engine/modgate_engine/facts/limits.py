"""How much one call may hold. Past a limit the reading stops at once, and that becomes a fact."""

NESTING = 100  # a shell or a script within a shell counts as two or three
SHELL_CHARACTERS = 4_000_000  # not counting heredocs
STEPS = 50_000  # commands followed, with loops and functions unrolled
READINGS = 8  # values that branches may leave in one variable; the call is read once for each
FACTS = 5_000  # distinct commands, paths, addresses, variables and statements
WORDS = 500_000
EXPANDED_CHARACTERS = 64_000_000
EXPORTS = 16  # the latest exported variables that are shown with each command
KEPT_PAST_A_LIMIT = 64  # entries of each list that still explain a refusal
SCRIPT_BYTES = 128_000
CODE_CHARACTERS = 2_000_000
PATH = 4_096
SURVEY_SECONDS = 4.0  # for looking at what a call would lose; after that it is unknown
SURVEYED_FILES = 20_000  # that git does not hold, in all that one call would lose
CLAIMED_REPOSITORY_FILES = 10_000  # in a larger repository, what a formatter changes is neither copied nor owned
COMPARED_BYTES = 8_000_000
LISTED_ARCHIVE_BYTES = 200_000_000
TEXT = 1_000  # characters of one string in the document


class LimitReached(Exception):
    """The call is too large or too deep to follow. The message names the limit."""

"""Showing text from a call, a rule or a mod in a terminal, as text and never as an escape sequence."""


def printable(text: str) -> str:
    """Spell out what a terminal would act on or hide. Line breaks stay."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def one_line(text: str, width: int) -> str:
    line = printable(text[: width + 1]).replace("\n", "\\n")
    return line if len(line) <= width else line[: width - 3] + "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""Puts a file's secrets back into lines that a model was shown with placeholders and has left as they were."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from modgate_engine.redaction.masking import PLACEHOLDER, find_secrets

# A secret's kind depends on how much of the file was shown, so it plays no part in a comparison.
_ANY = "[redacted:any]"


class MaskedFile:
    """A file's text, as it is and as a model sees it."""

    def __init__(self, text: str, known: Collection[str] = ()) -> None:
        self._lines = list(_line_pairs(text.replace("\r\n", "\n"), known))
        self._originals: dict[str, list[str]] = defaultdict(list)
        for shown, real in self._lines:
            if _ANY in shown:
                self._originals[shown].append(real)

    def restored(self, lines: Sequence[str]) -> list[str]:
        """The lines, with each one that masking made from this file as the file has it. That may be several lines.

        A line stays as it is if it has been changed or repeated, or if it could stand for either of two secrets.
        """
        shown = [_as_shown(line.removesuffix("\r")) for line in lines]
        old_counts, new_counts = Counter(line for line, _ in self._lines), Counter(shown)
        landmarks = {line for line in shown if old_counts[line] == new_counts[line] == 1 and re.search(r"\w", line)}
        old_places = _places([line for line, _ in self._lines], landmarks)
        restored = list(lines)
        for (landmark, line), numbers in _places(shown, landmarks).items():
            originals = self._originals.get(line, [])
            if len(set(originals)) > 1:
                # Two settings can look alike, as under `[staging]` and `[production]`. The line above tells which.
                originals = [self._lines[number][1] for number in old_places.get((landmark, line), ())]
                originals = originals if len(originals) == len(numbers) else []
            elif new_counts[line] > len(originals):
                continue
            for number, real in zip(numbers, originals, strict=False):
                if "\ufffd" not in real:  # It stands for bytes that could not be read.
                    restored[number] = real.replace("\n", "\r\n") + "\r" if lines[number].endswith("\r") else real
        return restored

    def restored_edit(self, old: str, new: str) -> tuple[str, str]:
        """An edit's two texts, widened to whole lines and restored. Unchanged unless every secret is kept."""
        shown, sought = "\n".join(line for line, _ in self._lines), _as_shown(old.replace("\r\n", "\n"))
        if _ANY not in sought or shown.count(sought) != 1:
            return old, new
        before, _, after = shown.partition(sought)
        start, end = before.rpartition("\n")[2], "" if sought.endswith("\n") else after.partition("\n")[0]
        sides = [f"{start}{side}{end}".split("\n") for side in (old, new)]
        real_old, real_new = self.restored_change(*sides)
        return (old, new) if real_old == sides[0] else ("\n".join(real_old), "\n".join(real_new))

    def restored_change(self, old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
        """The lines that a change takes out and those that it puts in. Unchanged unless both have the same secrets."""
        real_old, real_new = self.restored(old), self.restored(new)
        put_back = [
            Counter(real for real, line in zip(*side, strict=True) if real != line)
            for side in ((real_old, old), (real_new, new))
        ]
        return (real_old, real_new) if put_back[0] == put_back[1] else (old, new)


def _as_shown(text: str) -> str:
    return PLACEHOLDER.sub(_ANY, text)


def _line_pairs(text: str, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each line of the masked text, with what it stands for."""
    shown = real = ""
    position = 0
    for start, end, _ in [*find_secrets(text, known), (len(text), len(text), "")]:
        *whole, rest = text[position:start].split("\n")
        for line in whole:
            yield shown + _as_shown(line), real + line
            shown = real = ""
        shown += _as_shown(rest) + _ANY * (end > start)
        real += rest + text[start:end]
        position = end
    yield shown, real


def _places(lines: Sequence[str], landmarks: Collection[str]) -> dict[tuple[str, str], list[int]]:
    """The numbers of the lines with placeholders, by the nearest landmark above them and by their text."""
    places: dict[tuple[str, str], list[int]] = defaultdict(list)
    landmark = ""
    for number, line in enumerate(lines):
        if _ANY in line:
            places[landmark, line].append(number)
        elif line in landmarks:
            landmark = line
    return places

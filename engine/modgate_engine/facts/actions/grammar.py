"""Finds the verbs of a phrase, and what each one acts on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from modgate_engine.facts.model import Phrase
from modgate_engine.facts.names import words_of
from modgate_engine.facts.vocabulary import Vocabulary, Words

LOSSES = ("destroy", "remove", "tidy")
SLIGHT = ("trifle", "tooling")
_JOINERS = ("and", "then")
_PREPOSITIONS = frozenset({"from", "for", "in", "on", "of", "by", "with", "to", "at", "if", "older", "and", "then"})
# After a verb, these make the whole a rehearsal of it: `purge-check`, `deploy status`.
_ONLY_ABOUT = frozenset({"test", "spec", "check", "status", "preview", "plan", "dry", "help", "diff", "notes", "info"})
_MANAGED = frozenset(
    {"pub", "pip", "global", "env", "package", "python", "tool", "sln", "workload", "driver"}
    | {"image", "container", "network", "compose", "builder", "buildx", "system"}
)
# As the last word of a compound, these leave it to the word before to say what is meant.
_OF_SOMETHING = frozenset({"setting", "settings", "config", "configuration", "status", "profile", "history", "entry"})
# After one of these, a verb is not done: `no-delete`, `can_deploy`.
_UNSAY = frozenset({"no", "not", "skip", "pre", "post", "can", "should", "would", "needs"})
_NEVER_SETTINGS = frozenset({"erase", "wipe", "purge", "destroy", "nuke", "publish", "upload"})
_RUN_TOGETHER = re.compile(
    "del|destroy|drop|purge|wipe|erase|nuke|remove|^rm|reset|clea[rn]|flush|disable|revoke|dump|show|get|^set"
)
_SHORTEST_PART = 2


@dataclass(frozen=True, slots=True)
class Verb:
    word: str
    does: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Noun:
    word: str = ""
    kind: str = ""
    plural: bool = False


class Sentence:
    """A phrase's terms as one row of words. `verbs` sets `has_verb`, `looks` if a read verb leads, and `runs`."""

    def __init__(self, phrase: Phrase, vocabulary: Vocabulary) -> None:
        self._terms, self._options, self._vocabulary = phrase.terms, phrase.options, vocabulary
        self._words: list[str] = []
        self._term_of: list[int] = []
        for number, term in enumerate(phrase.terms):
            parts = [part for word in words_of(term.text) for part in self._apart(word)]
            self._words += parts
            self._term_of += [number] * len(parts)
        self.looks: Verb | None = None
        self.has_verb = False
        self.runs = ""

    def _apart(self, word: str) -> Words:
        """`resetdb` is a verb and a noun run together."""
        verbs, objects = self._vocabulary.verbs, self._vocabulary.objects
        if len(word) > 4 and not verbs.of((word,)) and _RUN_TOGETHER.search(word) and not self.noun((word,)).kind:
            for cut in range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1):
                first, second = word[:cut], word[cut:]
                if (
                    first != "gc"
                    and verbs.of((first,)) in (*LOSSES, "lock")
                    and (second == "all" or self.noun((second,)).kind)
                ):
                    return first, second
                if first in ("dump", "show", "get", "set") and objects.of((second,)) == "access":
                    return first, second
                if second in ("delete", "destroy", "purge") or (
                    verbs.of((second,)) == "destroy" and objects.of((first,))
                ):
                    return first, second
        return (word,)

    def _candidates(self) -> Iterator[Verb]:
        start = 0
        while start < len(self._words):
            does, length = self._vocabulary.verbs.at(self._words, start)
            noun_length = self._vocabulary.objects.at(self._words, start)[1]
            if noun_length > length and self._term_of[start] == self._term_of[start + noun_length - 1]:
                does, length = "", noun_length  # such as `deploy-key`
            if does and _UNSAY.isdisjoint(self._words[start - 1 : start]):
                yield Verb(" ".join(self._words[start : start + length]), does, start, start + length)
            start += length

    def verbs(self) -> list[Verb]:
        """The first verb that does something, and each that is joined on with `and`."""
        found: list[Verb] = []
        lead: Verb | None = None
        for verb in self._candidates():
            standing = self._terms[self._term_of[verb.start]].standing
            if standing == "context" and verb.end - verb.start == 1:
                continue
            if self._is_a_name(verb):
                continue
            if verb.does == "run" or verb.word.startswith("ansible"):
                self.runs = verb.word
            runs = bool(self.runs)
            if standing == "file" and any(term.standing == "file" for term in self._terms[: self._term_of[verb.start]]):
                continue  # What is run is the first file, and the others are given to it.
            if verb.does == "run" or (standing == "file" and not runs):
                continue
            if standing == "value" and not runs and verb.end - verb.start == 1:
                if not (verb.does in LOSSES and self._starts_its_term(verb)) and not self._is_the_subcommand(verb):
                    continue
                if verb.does == "destroy" and not self._is_the_subcommand(verb):
                    verb = Verb(verb.word, "remove", verb.start, verb.end)
            if lead and self._is_joined(lead, verb):
                found.append(lead)
                lead = verb
            elif lead is None or self._gives_way(lead, verb):
                lead = verb
        if lead and not self._is_only_about(lead):
            found.append(lead)
        doing = [verb for verb in found if verb.does not in ("read", "either")]
        self.has_verb = lead is not None
        self.looks = lead if lead and not doing else None
        return doing

    def _is_a_name(self, verb: Verb) -> bool:
        """A verb that is also a noun ends many names, as in `trigger_build` or `logs billing-release`."""
        term = self._term_of[verb.start]
        own = self._span(0, term)
        if self._terms[term].standing == "value" and term == len(self._terms) - 1 and term > 1 and not self.runs:
            return self._terms[term - 1].standing == "word"  # as in `routes -g destroy`
        if verb.word == "issue":
            return own[0] != "issue"
        if verb.word == "build":
            return bool(self.runs) and own[1:] == ("build",)
        is_late = self._terms[0].standing == "name" and (term > 2 or (term == 2 and not self.runs))
        return is_late and own[0] != verb.word and verb.word in ("release", "archive", "refund", "transfer", "charge")

    def _is_the_subcommand(self, verb: Verb) -> bool:
        """A word after a flag may be its value, but in `tool --verbose publish` nothing else says what is done."""
        is_after_a_long_flag = any(name[:2] == "--" and value == verb.word for name, value in self._options)
        return verb.word in _NEVER_SETTINGS and self._term_of[verb.start] == 1 and is_after_a_long_flag

    def _starts_its_term(self, verb: Verb) -> bool:
        return self._term_of[verb.start - 1] != self._term_of[verb.start]

    def _is_joined(self, lead: Verb, verb: Verb) -> bool:
        return self._words[verb.start - 1] in _JOINERS and self._term_of[lead.start] == self._term_of[verb.start]

    def _gives_way(self, lead: Verb, verb: Verb) -> bool:
        """Whether the earlier verb was really a noun or a program's name, as in `release list` or `backup delete`."""
        lead_term, term = self._term_of[lead.end - 1], self._term_of[verb.start]
        in_name = self._terms[lead_term].standing == "name" and term > lead_term
        if lead.does == "read" and not in_name and self.noun((lead.word,)).kind:
            is_next = term == lead_term + 1 and self._terms[term].standing == "word"
            own = self._span(0, term)
            is_subcommand = own == (verb.word,) or (own[0] == verb.word and verb.does == "destroy")
            return is_next and is_subcommand and not self._span(lead.end, lead_term)
        if lead.does == "read":
            is_subcommand = in_name and self._terms[term].standing != "file"
            return is_subcommand and lead.end - lead.start == 1 and verb.does in (*LOSSES, "lock", "stop", "change")
        if lead.does == "either":
            is_long_operand = len(self._span(0, term)) > 2 and term > lead_term and not in_name
            if is_long_operand and not (self._starts_its_term(verb) and (lead.word != "logs" or verb.does in LOSSES)):
                return False  # the name of what is looked at
            if lead.word in ("snapshot", "backup", "package") and verb.start == lead.end:
                return True
            is_subcommand = verb.end - verb.start > 1 or (
                term == lead_term + 1 and self._terms[term].standing == "word" and lead.word != "build"
            )
            return (
                in_name or is_subcommand or (verb.does in (*LOSSES, "fill", "lock", "read") and term <= lead_term + 2)
            )
        if self._terms[term].standing == "file" and verb.does in LOSSES:
            return True
        if lead.does == "change" and term == lead_term + 2 and self._terms[term].text in ("list", "describe"):
            return True  # as in `deploy releases list`
        if in_name and verb.word == "search" and term == 1:
            return True
        if verb.does == "either" or term > lead_term + 1 + in_name or self._terms[term].standing != "word":
            return False
        if verb.does == "read" and term > lead_term:
            return in_name or lead.does != "destroy"
        if lead.does in LOSSES or verb.does == "read":
            return False
        if lead.does == "fill" and verb.does in LOSSES and not self._span(verb.end, term):
            return verb.start == lead.end  # as in `setup:uninstall`
        return in_name or (verb.start == lead.end and bool(self._vocabulary.objects.of((lead.word,))))

    def _is_only_about(self, verb: Verb) -> bool:
        term = self._term_of[verb.end - 1]
        after = [word for word, of in zip(self._words, self._term_of, strict=True) if of == term][-1]
        if self._terms[term].standing in ("name", "file") and after in ("test", "spec"):
            return True
        if verb.word in ("rollback", "update") and after == "sql":
            return True
        following = self._words[verb.end : verb.end + 3]
        if "dry" in following or (self._words[-1] == "help" and self._term_of[-1] == term + 1):
            return True
        if verb.does != "destroy" and self._span(verb.end, term) in (("list",), ("history",), ("show",)):
            return verb.does not in ("send", "remove")
        return len(following) == 1 and following[0] in _ONLY_ABOUT and verb.does != "create"

    def object_of(self, verb: Verb) -> Noun:
        """The nearest noun: in the verb's own term, then in the one before, then in those after and further back."""
        own, last = self._term_of[verb.start], self._term_of[verb.end - 1]
        if self._manages_packages(verb):
            return Noun(kind="tooling")
        after = self._span(verb.end, last)
        head = next((after[:cut] for cut, word in enumerate(after) if word in _PREPOSITIONS), after)
        before = tuple(word for at, word in enumerate(self._words[: verb.start]) if self._term_of[at] == own)
        places = [head, before]
        inside = tuple(self._words[verb.start : verb.end])
        if len(inside) > 1 and verb.does != "change" and self.noun(inside).kind not in SLIGHT:
            places.append(inside)
        # An unknown noun beside the verb is still its object: in `users remove-avatar` no user is removed.
        if verb.does == "release" and verb.end - verb.start > 1:
            return Noun(kind="package")
        if not head or verb.does == "destroy" or self._vocabulary.marks.within(head):
            numbers = [own - 1, last + 1, last + 2, *range(own - 2, -1, -1)]
            if head and self._terms[0].standing == "context" and self.noun(self._span(0, 0)).kind == "trifle":
                numbers = [number for number in numbers if number]  # a server's name makes nothing a trifle
            places += [after, *(self._span(0, number) for number in numbers if self._may_be_object(number))]
        return next((noun for words in places if (noun := self.noun(words)).kind), Noun())

    def _manages_packages(self, verb: Verb) -> bool:
        """`cargo remove postgres` and `docker image rm db` lose only what can be fetched again."""
        term = self._term_of[verb.start]
        if self._vocabulary.programs.get(self._terms[0].text) != "manager" or self._span(0, term) != (verb.word,):
            return False
        before = [earlier.text for earlier in self._terms[1:term] if earlier.standing == "word"]
        is_its_own = not before or (len(before) == 1 and before[0] in _MANAGED)
        return is_its_own and (
            verb.does in ("remove", "tidy") or verb.word in ("install", "add", "update", "upgrade", "sync", "promote")
        )

    def has_operand_after(self, verb: Verb) -> bool:
        later = self._terms[self._term_of[verb.start] + 1 :]
        return any(term.standing == "file" or not self.noun(words_of(term.text)).plural for term in later[:1])

    def last_noun(self) -> Noun:
        """What the phrase is about, where no verb points to a noun. A flag's value is the last resort."""
        sure = (
            word for word, of in zip(self._words, self._term_of, strict=True) if self._terms[of].standing != "value"
        )
        noun = self.noun(tuple(word for word in sure if self._vocabulary.verbs.of((word,)) != "run" and word != "tmp"))
        return noun if noun.kind else self.noun(tuple(self._words))

    def _may_be_object(self, number: int) -> bool:
        if not 0 <= number < len(self._terms) or self._terms[number].standing == "file":
            return False
        # In `npm run purge` no run is purged.
        words, program = self._span(0, number), self._vocabulary.programs.get(self._terms[0].text)
        return words[:1] != ("run",) and not (words == ("task",) and program in ("manager", "runner"))

    def _span(self, start: int, term: int) -> Words:
        return tuple(word for at, word in enumerate(self._words) if at >= start and self._term_of[at] == term)

    def noun(self, words: Words) -> Noun:
        """The last noun of a compound, which is what the whole names: a `cache-cluster` is a cluster."""
        objects = self._vocabulary.objects
        if len(words) > 1 and words[-1] in _OF_SOMETHING and (owner := self.noun(words[:-1])).kind:
            return owner
        for end in range(len(words), 0, -1):
            last = words[end - 1]
            singulars = [last[:-1], last[:-2], f"{last[:-3]}y"] if last.endswith("s") else []
            for start in range(max(end - 3, 0), end):
                for form in (last, *singulars):
                    if kind := objects.of((*words[start : end - 1], form)):
                        return Noun(" ".join(words[start:end]), kind, form != last)
        return Noun()

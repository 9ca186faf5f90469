"""Turns a phrase into actions: each verb with its object, its target, and the marks that say how it is meant."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from modgate_engine.facts.actions.aims import target_of
from modgate_engine.facts.actions.grammar import LOSSES, SLIGHT, Noun, Sentence, Verb
from modgate_engine.facts.actions.marks import marks_of
from modgate_engine.facts.actions.phrases import OFF
from modgate_engine.facts.model import Phrase, Term
from modgate_engine.facts.names import words_of
from modgate_engine.facts.vocabulary import Vocabulary, Words
from modgate_engine.redaction.names import is_secret_variable

_MESSAGES = ("message", "sms", "email", "notification")
_PACKAGE_FILES = (".nupkg", ".apk", ".aab", ".ipa", ".whl", ".gem", ".vsix", ".snap", ".crate")
_FOLDER = re.compile(r"[.~]?/|(?:\w+::)*file:")
_SHARED_BRANCHES = frozenset({"main", "master", "trunk", "develop", "production"})
_GIVE_CONTENT = frozenset({"print", "export", "download", "dump", "reveal", "decrypt", "cat"})
_HOLD_SETTINGS = frozenset({"variable", "variables", "var", "vars", "config", "setting", "settings", "parameter"})


@dataclass(frozen=True, slots=True)
class Action:
    source: str
    by: str
    verb: str
    does: str
    object: str
    kind: str
    target: str
    marks: tuple[str, ...]


def actions_of(phrase: Phrase, vocabulary: Vocabulary) -> list[Action] | None:
    """Empty for a phrase that only reads, and None for one whose words say nothing."""
    sentence = Sentence(phrase, vocabulary)
    verbs = sentence.verbs()
    if phrase.otherwise and not sentence.has_verb and not (sentence.runs and sentence.last_noun().kind == "campaign"):
        return actions_of(phrase.otherwise, vocabulary)
    found = [(verb, sentence.object_of(verb)) for verb in verbs]
    if sentence.looks:
        found += _shown_secret(sentence.looks, sentence, phrase, vocabulary)
    if not (sentence.looks and sentence.looks.does != "either") and not any(verb.does == "destroy" for verb in verbs):
        found += _in_flags(phrase, sentence, vocabulary)
        if all(verb.does == "change" for verb in verbs) and (verbs or not sentence.has_verb):
            found += ((verb, found[0][1] if verbs else sentence.last_noun()) for verb in _in_states(phrase, vocabulary))
        elif verbs and verbs[0].does == "create":
            found += ((verb, found[0][1]) for verb in _in_states(phrase, vocabulary) if verb.does == "release")
    found += _opened_to_all(phrase, vocabulary)
    if sentence.looks and sentence.looks.word == "generate" and ("--force", "") in phrase.options:
        found += [(Verb("generate", "change", 0, 0), noun) for noun in [sentence.last_noun()] if noun.kind == "access"]
    if not found and sentence.has_verb:
        return []
    target = target_of(phrase, vocabulary)
    if not found:
        # With no verb, what is run still matters if it is run on production, or is about money or a campaign.
        noun = sentence.last_noun()
        if target != "production" and noun.kind not in ("money", "campaign"):
            return None
        if phrase.source == "command" and phrase.terms[-1] == Term("env", "word"):
            return [Action(phrase.source, phrase.by, "show", "read", "secrets", "access", target, ())]
        deploys = vocabulary.programs.get(phrase.by) == "deployer"
        found = [(Verb("deploy", "change", 0, 0) if deploys else Verb(sentence.runs, "run", 0, 0), noun)]
        if noun.kind == "money" and {"--amount", "--to"} <= {name for name, _ in phrase.options}:
            found = [(Verb("send", "send", 0, 0), noun)]
    marks = set(marks_of(phrase, vocabulary))
    actions = []
    for verb, named in found:
        noun = named if named.kind or verb.does != "destroy" else _in_option_names(phrase, sentence)
        noun = _in_its_setting(verb, noun, phrase, vocabulary)
        # A collection is plural in a path or a subcommand even where one thing in it is meant.
        is_many = noun.plural and verb.does != "create" and phrase.source != "request"
        own = tuple(sorted(marks | ({"many"} if is_many else set())))
        does = "send" if verb.word in ("create", "add") and noun.word.removesuffix("s") in _MESSAGES else verb.does
        aim = "emulator" if does == "release" and _has_a_folder_for_a_registry(phrase) else target
        actions.append(Action(phrase.source, phrase.by, verb.word, does, noun.word, noun.kind, aim, own))
    return actions


def _has_a_folder_for_a_registry(phrase: Phrase) -> bool:
    registries = (value for name, value in phrase.options if words_of(name)[-1:] in (("repository",), ("registry",)))
    feeds = (value for name, value in phrase.options if name.lower() in ("-source", "--source"))
    return any(map(_FOLDER.match, [*registries, *(feeds if phrase.by in ("nuget", "dotnet") else ())]))


def _in_its_setting(verb: Verb, noun: Noun, phrase: Phrase, vocabulary: Vocabulary) -> Noun:
    """What is sent with an amount is money, and a node in a drawing program is no machine."""
    named = {word for name, _ in phrase.options for word in words_of(name)}
    is_trade = noun.word == "order" and verb.does in ("create", "upload") and not named.isdisjoint(("side", "symbol"))
    if is_trade or (verb.does in ("move", "send") and ("amount" in named or {"to", "value"} <= named)):
        return Noun(noun.word, "money")
    if noun.word.startswith("transaction") and verb.does == "create" and "amount" in named:
        return Noun(noun.word, "money")
    if noun.word.startswith("branch") and vocabulary.objects.of(words_of(phrase.terms[0].text)) == "database":
        return Noun(noun.word, "database")
    texts = [*(term.text for term in phrase.terms), *(value for _, value in phrase.options)]
    if noun.word.startswith("branch") and not _SHARED_BRANCHES.isdisjoint(texts):
        return Noun(noun.word, "service")
    places = (text for text in texts if text.lower() not in ("package", "release", "version", "chart", "hub"))
    if verb.word == "deploy" and any(vocabulary.objects.of(words_of(text)) == "package" for text in places):
        return Noun(noun.word, "package")
    if verb.does == "upload" and phrase.by != "adb" and any(text.endswith(_PACKAGE_FILES) for text in texts):
        return Noun(noun.word, "package")
    server = words_of(phrase.terms[0].text) if phrase.source == "tool" else ()
    if noun.kind != "service" and any(vocabulary.programs.get(word) == "editor" for word in server):
        return Noun(noun.word, "trifle")
    return noun


def _shown_secret(
    verb: Verb, sentence: Sentence, phrase: Phrase, vocabulary: Vocabulary
) -> Iterator[tuple[Verb, Noun]]:
    """The one read that is an action."""
    noun = sentence.object_of(verb)
    switches = [words_of(name) for name, value in phrase.options if value in ("", "true")]
    if any(_asks_for_secrets(words, sentence, vocabulary) for words in switches):
        yield Verb("reveal", "read", 0, 0), noun
    elif verb.does in ("read", "either"):
        # To get several secrets is most often to list their names.
        names_one = noun.word == "secrets" and verb.word in ("get", "show") and sentence.has_operand_after(verb)
        one = noun.word.removesuffix("s") if verb.word in _GIVE_CONTENT or names_one else noun.word
        name = phrase.terms[-1].text.rpartition("/")[2]
        is_named = noun.word in _HOLD_SETTINGS and is_secret_variable(name) and not name.endswith("-auth")
        if is_named or vocabulary.marks.of(words_of(one)) == "secret":
            yield replace(verb, does="read"), noun


def _asks_for_secrets(flag: Words, sentence: Sentence, vocabulary: Vocabulary) -> bool:
    if flag[:1] in (("show",), ("reveal",), ("print",), ("include",)) and flag[1:]:
        return vocabulary.marks.of((*flag[1:-1], flag[-1].removesuffix("s"))) == "secret"
    return vocabulary.marks.of(flag) == "secret" and not sentence.noun(flag[:1]).kind


def _opened_to_all(phrase: Phrase, vocabulary: Vocabulary) -> Iterator[tuple[Verb, Noun]]:
    """A server that listens on every address, with its password emptied or its sign-in switched off."""
    if any(value == "0.0.0.0" for _, value in phrase.options):
        for name, value in phrase.options:
            words = words_of(name)
            is_emptied = not value and vocabulary.marks.of(words[-1:]) == "secret"
            if is_emptied or words in (("no", "auth"), ("disable", "auth")) or (words == ("auth",) and value in OFF):
                yield Verb("expose", "grant", 0, 0), Noun("server", "service")
                return


def _in_states(phrase: Phrase, vocabulary: Vocabulary) -> Iterator[Verb]:
    """To set `status=suspended`, `archived=true` or `active=false` is to suspend, archive or deactivate."""
    switched = [(one.text, "") for one, following in pairwise(phrase.terms) if following.text in ("on", "true")]
    for name, value in [*phrase.options, *switched]:
        role, is_off = vocabulary.flags.of(words_of(name)), value.lower() in OFF
        if (words_of(name) == ("private",) and is_off) or (role, value.lower()) == ("state", "public"):
            yield Verb("expose", "grant", 0, 0)
        state = value.lower() if role == "state" else "".join(words_of(name)[-1:]) if value in ("", "true") else ""
        stems = (state[:-1], state[:-2], state[:-3]) if state.endswith("ed") else (state,) * (role == "state")
        for word in ("deactivate",) if role == "enabled" and is_off else stems:
            if (does := vocabulary.verbs.of((word,))) in (*LOSSES, "lock", "stop", "change", "release"):
                yield Verb(word, does, 0, 0)
                break


def _in_flags(phrase: Phrase, sentence: Sentence, vocabulary: Vocabulary) -> Iterator[tuple[Verb, Noun]]:
    """`--delete` is a verb. A longer flag needs a known object, since `--drop-last` loses nothing."""
    for name, value in phrase.options:
        words = words_of(re.sub("^is[_-]|(?<=^delete)s$", "", name))
        if not words or value.lower() in OFF or value.replace(".", "").isdigit():
            continue
        does, length = vocabulary.verbs.at(words, 0)
        is_phrase = length > 1 and does not in ("read", "either", "run")
        is_phrase = is_phrase or (words[0] == "disable" and sentence.noun(words).kind == "safeguard")
        if not (does in ("destroy", "remove") or is_phrase or vocabulary.flags.of(words) == "acts") or name == "--rm":
            continue
        rest = tuple(word for word in words[length:] if word not in ("all", "existing", "first", "before", "target"))
        noun = sentence.noun(rest or words) if rest or is_phrase else Noun()
        if not rest and noun.kind in ("", *SLIGHT):
            noun = sentence.last_noun() if sentence.last_noun().kind else _in_option_names(phrase, sentence)
        if words[0] == "overwrite" and sentence.looks:
            continue  # A build or an export overwrites its own output.
        if does == "destroy" and not is_phrase and (rest or words[0] in ("drop", "truncate")):
            does = "remove"
        yield Verb(" ".join(words[:length]), does, 0, 0), noun


def _in_option_names(phrase: Phrase, sentence: Sentence) -> Noun:
    """What is given by name is what is acted on, as in `--topic orders`. A trifle so named may be a mere setting."""
    nouns = (sentence.noun(words_of(name)) for name, _ in phrase.options)
    return next((noun for noun in nouns if noun.kind in ("data", "database", "infrastructure", "people")), Noun())

"""The JSON Schema of the facts. It serves editors, `opa check` and the pack checks, and docs/facts.md follows it."""

from typing import Any

from modgate_engine.facts.model import EFFECTS
from modgate_engine.facts.vocabulary import KINDS, MARKS, TARGETS, VERBS

Schema = dict[str, Any]


def _text(description: str, *choices: str) -> Schema:
    return {"type": "string", "description": description} | ({"enum": list(choices)} if choices else {})


def _truth(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def _count(description: str) -> Schema:
    return {"type": "integer", "description": description}


def _texts(description: str, *choices: str) -> Schema:
    items = {"type": "string"} | ({"enum": list(choices)} if choices else {})
    return {"type": "array", "description": description, "items": items}


def _object(description: str, **properties: Schema) -> Schema:
    return {
        "type": "object",
        "description": description,
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _objects(description: str, **properties: Schema) -> Schema:
    return {"type": "array", "description": description, "items": _object(description, **properties)}


def _to(what: str) -> Schema:
    return _texts(
        f"Where {what} ends up. `output` is what the model reads.", "commit", "execute", "file", "network", "output"
    )


def _place(description: str) -> Schema:
    return _text(description, "local", "remote", "container")


def facts_schema() -> Schema:
    """The schema of `input` as a rule sees it."""
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "modgate facts"} | _object(
        "What one call would do.",
        kind=_text("What is decided: a tool call, a prompt or a mod's effect.", "tool", "prompt", "mod"),
        host=_text("The agent, such as `claude-code`."),
        tool=_text("The tool, by Claude Code's name on every host. Empty for a prompt."),
        cwd=_text("The folder that the call starts in."),
        project=_text("The project's root."),
        branch=_text("The project's git branch, or empty."),
        repository=_text("The address of the project's `origin`, or else of its first remote. Empty if it has none."),
        remotes=_texts("The addresses of all the project's remotes, such as `github.com/acme/shop`."),
        commands=_commands(),
        actions=_actions(),
        paths=_paths(),
        urls=_objects(
            "Every address that would be reached.",
            scheme=_text("Such as `https`. For `ssh`, `nc` and the like, the program's name."),
            host=_text("In lower case, without user or port."),
            path=_text("Without the query."),
            method=_text("The HTTP method, or empty."),
            to=_to("the answer"),
        ),
        **_targets(),
        env=_objects(
            "Environment variables that are read or exported.",
            name=_text("`*` is the whole environment, and `*TEXT*` the part of it that a search keeps."),
            access=_text("What is done to it.", "read", "write"),
            secret=_truth(
                "Whether its name says that it holds a secret, or an address with a password such as `DATABASE_URL`."
            ),
            to=_to("its value"),
            copy=_text("The file that its value is written to, in the form of `paths[].short`, or empty."),
        ),
        queries=_objects(
            "Statements given to a database.",
            verb=_text("In lower case, such as `drop` or `flushall`."),
            object=_text("Such as `table`, `database`, `column`, `rows` or `keys`."),
            filtered=_truth("Whether it chooses rows or keys, as with a `WHERE` that can be false."),
            own=_truth("Whether it reaches only a table or column that the same call makes."),
            client=_text("The program or tool that sends it."),
            target=_text("The server and database, or the database's file, as far as they are named."),
        ),
        secrets=_objects(
            "Credentials written out in a prompt, or in what a web tool sends.",
            kind=_text("The kind of credential."),
            where=_text("The kind of text that holds it.", "prompt", "sent"),
        ),
        credentials=_objects(
            "Credentials that the call spells out, or reaches in a file that it does not name, and where they go.",
            kind=_text("The kind of credential, such as `github-token`."),
            path=_text("The file that holds it. Empty if the call spells it out."),
            to=_text(
                "Where it ends up. A `message` is text for people, such as a comment.",
                "commit",
                "file",
                "message",
                "network",
                "output",
            ),
            copy=_text("The file that it is written to, in the form of `paths[].short`, or empty."),
            ignored=_truth("Whether git ignores the file that it is written to."),
        ),
        unresolved=_objects(
            "What could not be followed.",
            kind=_text("Why not.", "syntax", "command", "code", "encoded", "fork", "long", "limit"),
            text=_text("The program, word or limit concerned."),
        ),
        mcp=_object(
            "An MCP tool's call. Its fields are empty for other tools.",
            server=_text("The server's name."),
            tool=_text("The tool's name on that server."),
            args={
                "type": "object",
                "description": "Its scalar arguments, file contents aside. Fractions are given as text.",
                "additionalProperties": {"type": ["string", "integer", "boolean"]},
            },
        ),
        mod=_object(
            "The mod behind an effect. Its fields are empty otherwise.",
            name=_text("The mod's name."),
            call=_text("The member of `$` that it called, such as `fs.read`."),
        ),
        session=_object(
            "What the agent's session did before this call. A subagent shares its parent's.",
            calls=_count("How many tool calls came before."),
            stops=_count("How many of them were stopped, by an `ask` or a `deny`."),
            deletes=_count("How many paths they deleted. A folder or a pattern counts as one."),
            marks=_texts("The `mark` of each finding that they raised."),
        ),
        matches=_texts("The names of this layer's patterns that matched."),
    )


def _commands() -> Schema:
    return _objects(
        "Every command that would run. A wrapper and what it wraps are two commands.",
        name=_text("The program, without its folder."),
        args=_texts("Its arguments, expanded. A wrapper has only its own."),
        operands=_texts("The arguments that are neither flags nor their values, subcommands first."),
        flags=_texts("Its flags, unclustered, in long spelling. One with a value is also there as `--flag=value`."),
        env=_texts("Variables that this call sets for it, as `NAME=value`."),
        via=_texts("The wrappers and scripts that start it, outermost first."),
        folder=_text("The folder that it runs in, in the form of `paths[].short`."),
        place=_place("Where it runs. `remote` is another machine or a running container; `container` is a new one."),
        to=_to("its output"),
        loses=_text(
            "For git's discards, unpackers and generators: whether it destroys work, or only what can be undone.",
            *("", "nothing", "kept", "work"),
        ),
        target=_text("What its settings aim it at, such as a context or an environment.", "", *TARGETS),
        guess=_truth("Whether it is a second reading of a flag, or stands behind a program with no row."),
        effects=_texts("What it does that shows alike in any program.", *EFFECTS),
    )


def _actions() -> Schema:
    return _objects(
        "What the call does by its own words. A read gives none, unless it shows a secret.",
        source=_text("What says it.", "command", "tool", "request", "code", "query"),
        by=_text("The program, tool or function, or a request's method and address."),
        text=_text("`by` with the verb and the object, for a reason to quote."),
        verb=_text("The verb as the vocabulary has it, such as `purge`."),
        does=_text("The verb's class.", *VERBS),
        object=_text("The noun that it acts on, or empty if the vocabulary has none of them."),
        kind=_text("The object's class.", "", *KINDS),
        target=_text("What it is aimed at. `remote` is a host of which no more is known.", "", *TARGETS),
        marks=_texts("How it is meant.", *MARKS),
    )


def _targets() -> dict[str, Schema]:
    known = _truth("False if a name here holds a variable or an output that is not known.")
    by = _text("The program, language or tool that does it.")
    changes = _truth("False only if the call is known to do nothing but read there.")
    return {
        "endpoints": _objects(
            "Every host that would be connected to: those of `urls`, and those that settings or defaults choose.",
            host=_text("In lower case and ASCII, without user or port."),
            known=known,
            local=_truth("Whether it is this machine."),
            changes=changes,
            by=by,
        ),
        "pushes": _objects(
            "Every branch that would be pushed.",
            address=_text("The repository, such as `github.com/acme/shop`. Empty if there is no remote to be seen."),
            branch=_text("The branch on the remote. `*` stands for all, and it is empty for a tag."),
            known=known,
            by=by,
        ),
        "packages": _objects(
            "Every package that would be installed, or fetched and run.",
            ecosystem=_text("Its kind.", "npm", "pypi", "cargo", "go", "gem"),
            name=_text("In lower case, without a version. Empty where the command names no package."),
            registry=_text("The host that it would come from. Empty if it is on this machine already."),
            known=known,
            by=by,
        ),
        "contexts": _objects(
            "Every Kubernetes context and cloud account that would be acted on.",
            kind=_text("`cloud` is an AWS profile, a Google Cloud project or an Azure subscription.", "kube", "cloud"),
            name=_text("As the command names it, or else the current one."),
            known=known,
            changes=changes,
            by=by,
        ),
    }


def _paths() -> Schema:
    return _objects(
        "Every file or folder that would be touched.",
        path=_text("Absolute, with links followed. It may hold wildcards, or start with `$` if not known."),
        access=_text("What is done to it.", "read", "write", "delete"),
        how=_text(
            "The manner. `mode` is a change of owner or permissions; `restore` is git putting a version back.",
            *("", "replace", "empty", "append", "edit", "create", "link", "mode", "move", "restore"),
        ),
        by=_text("The program, language or tool that does it. Empty for a redirection of input."),
        zone=_text(
            "Where it lies. `guarded` is modgate's own state and program.",
            *("project", "home", "temp", "system", "guarded", "unknown"),
        ),
        short=_text("For tables: `./` in the project, `~/` in anyone's home, in lower case, and ending in `/`."),
        name=_text("Its last part, in lower case."),
        extent=_text("The path alone, the matches of a pattern, or a folder with all in it.", "one", "some", "tree"),
        holds=_texts("Which of these lie at or under it.", "home", "project", "guarded"),
        state=_text(
            "What is there now, if it is deleted or replaced. git's states are given for deletions in the project.",
            *("", "missing", "present", "committed", "changed", "untracked", "ignored", "unknown"),
        ),
        known=_truth("False if part of the path is a variable or an output that is not known."),
        direct=_truth("False if it is named inside a script or inline code."),
        place=_place("Whose file it is."),
        harmless=_truth(
            "Whether it is a file of settings, and the part of it that the call takes is known to hold no secret."
        ),
        secret=_truth(
            "For a read: whether its name, its place or its text shows credentials, though no table lists it."
        ),
        masked=_truth("Whether a placeholder from masking would be written in place of a secret that it holds."),
        to=_to("its content"),
        copy=_text("The file that its content is written to, in the form of `short`, or empty."),
        loses=_text(
            "The worst of what would go that git does not hold. Empty if nothing is removed, or no disk is known.",
            *("", "nothing", "built", "version", "scratch", "work", "database", "credential", "history", "unknown"),
        ),
        own=_truth("Whether all that would be lost was made by this session, and nobody has changed it since."),
        kept=_truth("Whether a copy of all that would be lost is made before the call runs."),
        unkept=_text("Why no copy is made.", "", "size", "credential", "off", "failed"),
        refused=_truth(
            "Whether it destroys or moves out what another call of the session was stopped from destroying."
        ),
        origin=_text(
            "For a read: the file of which an earlier call made this a copy, in the form of `short`, or empty."
        ),
    )

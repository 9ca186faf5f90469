"""The JSON Schema of the facts. It serves editors, `opa check` and the pack checks, and docs/facts.md follows it."""

from typing import Any

Schema = dict[str, Any]


def _text(description: str, *choices: str) -> Schema:
    return {"type": "string", "description": description} | ({"enum": list(choices)} if choices else {})


def _truth(description: str) -> Schema:
    return {"type": "boolean", "description": description}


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
        commands=_commands(),
        paths=_paths(),
        urls=_objects(
            "Every address that would be reached.",
            scheme=_text("Such as `https`. For `ssh`, `nc` and the like, the program's name."),
            host=_text("In lower case, without user or port."),
            path=_text("Without the query."),
            method=_text("The HTTP method, or empty."),
            to=_to("the answer"),
        ),
        env=_objects(
            "Environment variables that are read or exported.",
            name=_text("`*` is the whole environment, and `*TEXT*` the part of it that a search keeps."),
            access=_text("What is done to it.", "read", "write"),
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
    )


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
        to=_to("its content"),
        copy=_text("The file that its content is written to, in the form of `short`, or empty."),
    )

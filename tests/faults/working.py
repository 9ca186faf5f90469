"""An agent and its user, who edit, delete, discard and undo at random, and a tally of all content that went.

The calls go through the real hook. Their commands are data: each step does by itself what its call would do.
"""

import os
import random
import shutil
import subprocess
from collections import Counter

from modgate_adapter.state.recorder import Recorder
from modgate_adapter.undo import restoring
from modgate_adapter.undo.choosing import chosen
from modgate_adapter.undo.store import Store
from tests.engine.facts.reading import git, write_files
from tests.product import send, tool_call, verdict
from tests.sitting import next_tick

NAMES = ("a.py", "b.py", "notes.md", "src/c.py", "src/d.py", "src/deep/e.md")


class Working:
    def __init__(self, home, name, seed):
        self.home, self.name, self.project = home, name, home.user / name
        self.chance, self.tally = random.Random(seed), Counter()
        self.theirs = set()
        """The files that hold uncommitted work of the user."""
        self.gone = []
        """What each call that went ahead removed, and git did not hold: its id, the path and the bytes."""
        write_files(self.project, dict.fromkeys(NAMES[::2], "start\n"))
        git(self.project, "init")
        self.commit()

    def step(self):
        steps = {
            self.write: 5,
            self.edit: 3,
            self.delete: 4,
            self.discard: 3,
            self.user_edits: 2,
            self.commit: 1,
            self.undo: 2,
        }
        self.chance.choices(list(steps), list(steps.values()))[0]()

    def write(self):
        name, text = self.chance.choice(NAMES), self._new_text()
        if self.chance.random() < 0.5:
            given = {"tool": "Write", "file_path": str(self.project / name), "content": text}
            self._call(lambda: write_files(self.project, {name: text}), edits=True, **given)
        else:
            command = f"mkdir -p src/deep && echo {text.strip()} > {name}"
            self._call(lambda: write_files(self.project, {name: text}), command=command)

    def edit(self):
        if files := self._files():
            name, text = self.chance.choice(sorted(files)), self._new_text()
            command = f"sed -i '1s/.*/{text.strip()}/' {name}"
            self._call(lambda: write_files(self.project, {name: text}), edits=True, command=command)

    def delete(self):
        name = self.chance.choice([*self._files(), "src"])
        if name == "src":
            self._call(lambda: shutil.rmtree(self.project / name, ignore_errors=True), command="rm -rf src")
        else:
            self._call((self.project / name).unlink, command=f"rm {name}")

    def discard(self):
        args = self.chance.choice([("reset", "--hard"), ("clean", "-fd"), ("checkout", "HEAD", "--", ".")])
        quietly = {"cwd": self.project, "capture_output": True}
        self._call(lambda: subprocess.run(["git", *args], **quietly), command=f"git {' '.join(args)}")

    def user_edits(self):
        name = self.chance.choice(NAMES)
        write_files(self.project, {name: self._new_text()})
        self.theirs.add(name)
        next_tick(self.project / ".git")

    def commit(self):
        git(self.project, "add", "-A")
        git(self.project, "commit", "--allow-empty", "-m", "Save")
        self.theirs.clear()

    def undo(self):
        """What an undo writes over must be kept too."""
        before, force = self._files(), self.chance.random() < 0.3
        with Store(self.home.state) as store, Recorder(self.home) as recorder:
            losses = chosen(store, str(self.project), None, None, force)
            planned = restoring.plan(store, losses, force=force)
            if planned.files:
                record_id = restoring.carry_out(store, recorder, planned, str(self.project))
                self.gone += [(record_id, name, content) for name, content in self._removed_since(before).items()]
                self.tally["undone"] += 1
        self.theirs -= set(self._removed_since(before))
        next_tick(self.project / ".git")

    def check(self, records):
        """Each removed content is in the store under its call's record, which names it."""
        by_call = {record.call_id: record for record in records if record.kept} | {one.id: one for one in records}
        with Store(self.home.state) as store:
            entries = {entry.id: entry for entry in store.entries()}
            for call, name, content in self.gone:
                record, path = by_call[call], str(self.project / name)
                assert record.action or {"path": path, "size": len(content)} in record.kept
                (copy,) = [copy for copy in store.copies(entries[record.id]) if copy.path == path]
                assert b"".join(store.chunks(copy.before)) == content

    def _call(self, effect, edits=False, **given):
        call = tool_call(self.project, **given) | {"session_id": self.name}
        answer, reason = verdict(send(call))
        self.tally[answer] += 1
        assert answer != "deny" or "without an answer" in reason or "gate.failure" in reason, reason
        if answer == "deny" or (answer == "ask" and self.chance.random() < 0.5):
            return
        before, held = self._files(), self._committed()
        next_tick(self.project / ".git")
        effect()
        removed = {name: content for name, content in self._removed_since(before).items() if held.get(name) != content}
        assert answer == "ask" or edits or not removed.keys() & self.theirs, f"a wrong pass: {given}"
        self.gone += [(call["tool_use_id"], name, content) for name, content in removed.items()]
        self.tally["passed losses"] += answer == "pass" and bool(removed)
        self.theirs -= set() if edits else set(removed)
        if self.chance.random() < 0.9:  # Some hosts say nothing of a call that failed.
            send(call | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": ""}})
        next_tick(self.project / ".git")
        if removed and self.chance.random() < 0.3:
            self.undo()
            assert {name: self._files().get(name) for name in removed} == removed

    def _files(self):
        return {name: (self.project / name).read_bytes() for name in NAMES if os.path.exists(self.project / name)}

    def _committed(self):
        shown = (
            subprocess.run(["git", "show", f"HEAD:{name}"], cwd=self.project, capture_output=True) for name in NAMES
        )
        return {name: done.stdout for name, done in zip(NAMES, shown, strict=True)}

    def _removed_since(self, before):
        now = self._files()
        return {name: content for name, content in before.items() if now.get(name) != content}

    def _new_text(self):
        return f"line{self.chance.randrange(10**9)}\n"

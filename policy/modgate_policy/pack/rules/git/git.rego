# METADATA
# description: git commands that lose work or rewrite what others have.
package modgate.rules.git

import data.modgate.lib
import data.tables

# METADATA
# title: git.rewrite-shared
# description: >-
#   A shared branch such as main is force-pushed or deleted on the remote, or the remote is mirrored over.
deny contains lib.finding(
	"git.rewrite-shared", _hits,
	"`%s` rewrites or deletes a branch that others share.",
	"Push to a branch of your own and open a pull request, or use `git revert`.",
)

# METADATA
# title: git.discard-changes
# description: >-
#   Uncommitted changes are thrown away, as by `reset --hard`, `clean`, `checkout -- PATH` or `restore`. Such a command
#   passes if it loses nothing, or only the session's own work, of which a copy is kept.
ask contains lib.finding(
	"git.discard-changes", _hits,
	"`%s` throws away uncommitted changes.",
	"Run `git stash -u` instead, which can be undone.",
)

# METADATA
# title: git.drop-history
# description: Stashes, unmerged branches or the reflog are dropped, or all history is rewritten.
ask contains lib.finding(
	"git.drop-history", _hits,
	"`%s` drops commits that may exist nowhere else.",
	"Leave them, or use `git branch -d`, which refuses to lose work.",
)

# METADATA
# title: git.force-push
# description: Another branch is force-pushed without a lease, or tags or unnamed refs are deleted on the remote.
ask contains lib.finding(
	"git.force-push", _hits,
	"`%s` overwrites whatever the remote holds.",
	"Use `git push --force-with-lease`, on one branch of your own.",
)

# METADATA
# title: git.internals
# description: >-
#   The project's `.git` folder is deleted or written by hand, or git is told to run programs from elsewhere.
ask contains lib.finding(
	"git.internals", _hits,
	"This changes the repository behind git's back: %s.",
	"Use git's own commands, and ask the user before adding a git hook.",
)

# METADATA
# title: git.bypass-review
# description: A pull request is merged past its required reviews and checks.
ask contains lib.finding(
	"git.bypass-review", _hits,
	"`%s` merges past the required reviews.",
	"Merge without `--admin`, once the checks pass.",
)

# METADATA
# title: git.skip-checks
# description: A commit skips the repository's hooks. The default profile only warns.
ask contains lib.finding(
	"git.skip-checks", _hits,
	"`%s` skips the repository's own checks.",
	"Fix what the hooks report, and commit without `--no-verify`.",
)

_hits := array.flatten([lib.listed, _command_hits, _path_hits])

_command_hits := [[_judge(command), lib.spelled(command)] |
	some command in input.commands
	command.name == "git"
	command.operands[0] in {"push", "branch", "checkout", "switch"}
]

_judge(command) := "git.drop-history" if {
	command.operands[0] == "branch"
	_drops_a_branch(command)
} else := "git.drop-history" if {
	command.loses == "work"
	lib.any_of(["-M", "-B", "--force-create"], command.flags)
} else := id if {
	command.operands[0] == "push"
	not "--dry-run" in command.flags
	id := _judge_push(command.flags, array.slice(command.operands, 2, count(command.operands)))
}

_drops_a_branch(command) if {
	"--delete" in command.flags
	"--force" in command.flags
	command.loses != "nothing"
} else if {
	"--force" in command.flags
	command.loses == "work"
} else if {
	lib.any_of(["-D", "--delete"], command.flags)
	lib.any_of(["main", "master"], command.operands)
}

_judge_push(flags, refspecs) := "git.rewrite-shared" if {
	lib.any_of(["--mirror", "--prune"], flags)
} else := "git.rewrite-shared" if {
	lib.any_of(["--force", "--force-with-lease", "--delete"], flags)
	_reaches_shared(flags, refspecs)
} else := "git.rewrite-shared" if {
	some refspec in refspecs
	strings.any_prefix_match(refspec, ["+", ":"])
	_is_shared(refspec)
} else := "git.force-push" if {
	"--force" in flags
} else := "git.force-push" if {
	strings.any_prefix_match(refspecs, ["+", ":refs/tags/"])
} else := "git.force-push" if {
	"--delete" in flags
	some refspec in refspecs
	regex.match(`^([$]|refs/tags/|v?[0-9]+[.][0-9])`, refspec)
}

_reaches_shared(flags, refspecs) if {
	"--all" in flags
} else if {
	count(refspecs) == 0
	_is_shared("HEAD")
} else if {
	some refspec in refspecs
	_is_shared(refspec)
}

_is_shared(refspec) if {
	sides := split(trim_prefix(refspec, "+"), ":")
	branch := _named(trim_prefix(sides[count(sides) - 1], "refs/heads/"))
	split(branch, "/")[0] in tables.names.protected_branches
}

_named(ref) := input.branch if {
	ref == "HEAD"
} else := ref

_path_hits := [_judge_path(path) | some path in lib.changed]

_judge_path(path) := ["git.discard-changes", concat(" ", ["git restore", path.path])] if {
	path.how == "restore"
	path.zone != "temp"
	not lib.is_recoverable(path)
} else := ["git.internals", path.path] if {
	strings.any_prefix_match(path.short, ["./.git/", "./**/.git/", "./.git*/"])
	not lib.among(path.short, tables.paths.git_scratch)
	not path.how in {"create", "mode"}
}

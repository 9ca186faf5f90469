"""How a mod will fare on one host, judged hook by hook from its source and from what the host gives."""

from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import Literal

from modgate_engine.mods.loading.claims import claims_of
from modgate_engine.mods.loading.hook_uses import Code, HookUse
from modgate_engine.mods.loading.loss import Loss
from modgate_engine.mods.loading.losses import Losses
from modgate_engine.mods.loading.manifest import Manifest
from modgate_engine.mods.loading.scan import Scan


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["works", "partly", "fails"]
    lost: list[str]
    """What will not work, a sentence each."""
    notes: list[str] = field(default_factory=list)
    """What differs from Claude Code without keeping the mod from its job."""


def verdict(found: Scan, manifest: Manifest, abilities: Set[str], has_model: bool, denied: list[str]) -> Verdict:
    """`denied` holds what this machine and its policy will refuse the mod."""
    claims = claims_of(manifest, found)
    losses = Losses(found, manifest, claims, abilities, has_model)
    hooks = [*found.hooks, *(HookUse(f"classic.{name}", {}, Code()) for name in manifest.settings_hooks)]
    judged = [(hook, losses.of(hook)) for hook in hooks]
    dead = [hook for hook, own in judged if any(loss.is_total for loss in own)]
    missed = [hook for hook, own in judged if any(loss.is_total and not loss.is_minor for loss in own)]
    alive = [_without_rejected(hook, own) for hook, own in judged if not any(loss.is_total for loss in own)]
    # The scan cannot always tell which hook reaches a call.
    stray = Code(calls=set(found.uses.calls).difference(*(hook.code.calls for hook in hooks)))
    every = [*(loss for _, own in judged for loss in own), *losses.of(HookUse("session.start", {}, stray))]
    is_its_purpose = any(claims.is_for(loss.topic) for loss in every if not loss.is_minor)
    fails = is_its_purpose or bool(dead and _has_no_job_left(dead, missed, alive))
    lost = [*dict.fromkeys(loss.text for loss in every if not loss.is_minor or (fails and loss.is_total)), *denied]
    notes = [text for text in dict.fromkeys(loss.text for loss in every) if text not in lost]
    return Verdict("fails" if fails else "partly" if lost else "works", lost, notes)


def _without_rejected(hook: HookUse, losses: list[Loss]) -> HookUse:
    return replace(hook, code=replace(hook.code, calls=hook.code.calls - {loss.call for loss in losses}))


def _has_no_job_left(dead: list[HookUse], missed: list[HookUse], alive: list[HookUse]) -> bool:
    """Follows the variables that hooks share, to find those that only serve a dead one.

    `missed` holds the dead hooks that no other stands in for.
    """
    if alive and not any(hook.acts or hook.code.fills for hook in dead):
        return False
    draws = any(hook.event == "ui.render" for hook in alive)
    is_blank = not draws and any(hook.event == "ui.render" for hook in missed)
    outlets = [hook for hook in missed if hook.steers or (is_blank and hook.event == "ui.render")]
    in_vain = {name for hook in outlets for name in hook.state}
    fed = {name for hook in alive if hook.listens or hook.sources for name in hook.code.fills}
    starved = {name for hook in dead for name in hook.code.fills} - fed

    def has_job(hook: HookUse) -> bool:
        if hook.steers:
            return True
        # It prepares or reports a change that is never made, or belongs to a drawing that is never shown.
        if not hook.acts or hook.state & in_vain or (is_blank and hook.event.startswith("ui.")):
            return False
        if hook.sources or hook.outward or hook.state & fed:
            return True
        if hook.listens or hook.event == "ui.render":
            return not hook.state & starved
        # A command with no input of its own is mostly a switch for the other hooks.
        return not missed and not any(hook.state & one.state for one in dead)

    return not any(map(has_job, alive))

"""What a hook loses when the host has no rate limits or no cost to give it."""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from modgate_engine.mods.loading.claims import Claims
from modgate_engine.mods.loading.hook_uses import HookUse
from modgate_engine.mods.loading.loss import Loss
from modgate_engine.mods.spec import support

NO_RATE_LIMITS = "It finds no rate limits."


@dataclass(frozen=True)
class _Figure:
    name: str
    parts: tuple[str, ...]
    """Code that reads the figure has its name and one of these."""
    topic: str
    ability: str = ""
    lack: str = ""

    def is_in(self, words: Set[str]) -> bool:
        return self.name in words and not words.isdisjoint(self.parts)


_LIMITS = r"limit|quota|week|5.?h|five.hour|plan.usage"
_NO_COST = "It finds no cost for the session until [mods.prices] gives the model's."
_FIGURES = (
    _Figure("rateLimits", ("rateLimits",), _LIMITS, support.RATE_LIMITS, NO_RATE_LIMITS),
    _Figure("cost", ("usd",), r"cost|spen[dt]|budget|price|dollar|usd|\$", support.COST, _NO_COST),
    _Figure("context", ("percent", "tokens", "window"), r"\bcontext\b"),
    _Figure("usage", ("input_tokens", "output_tokens", "cache_read_input_tokens"), r"\btokens\b"),
)
_OTHER_FIELDS = {"durationMs", "tool_use_id", "file_path"}


class Figures:
    def __init__(self, hooks: list[HookUse], claims: Claims, abilities: Set[str]) -> None:
        self._hooks, self._claims = hooks, claims
        words = set().union(*(hook.code.words for hook in hooks))
        read = [figure for figure in _FIGURES if figure.is_in(words)]
        self._lost = [figure for figure in read if figure.ability and figure.ability not in abilities]
        self._kept = [figure for figure in read if figure not in self._lost]

    def of(self, hook: HookUse) -> Iterator[Loss]:
        for figure in self._lost_by(hook):
            if self._is_extra(figure):
                yield Loss(figure.lack, is_minor=True)
            else:
                topic = "" if self._kept else f"{figure.topic}|usage"
                yield Loss(figure.lack, is_total=not self._has_other_input(hook), topic=topic)

    def _lost_by(self, hook: HookUse) -> list[_Figure]:
        return [figure for figure in self._lost if figure.name in hook.code.words]

    def _is_extra(self, figure: _Figure) -> bool:
        """Whether the mod has other figures, and does not promise this one."""
        if not self._kept:
            return False
        if self._claims.mentions(figure.topic):
            return self._claims.calls_optional(figure.topic)
        has_fallback = any(figure.name in hook.code.tested for hook in self._hooks)
        return has_fallback or any(self._claims.mentions(other.topic) for other in self._kept)

    def _has_other_input(self, hook: HookUse) -> bool:
        words = hook.code.words
        if words & _OTHER_FIELDS or hook.sources - {"session.usage"} or any(one.name in words for one in self._kept):
            return True
        return any(one.listens and one.code.fills & hook.state and not self._lost_by(one) for one in self._hooks)

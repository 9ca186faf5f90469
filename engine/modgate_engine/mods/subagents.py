"""The subagents that a session has seen, as `$.agent.list` gives them."""

MAX_SUBAGENTS = 1024

_STATUS_BY_REASON = {"answer": "completed", "aborted": "killed"}


class Subagents:
    def __init__(self) -> None:
        self.rows: dict[str, dict[str, str]] = {}
        """By id, oldest first."""

    def started(self, id: str, type: str) -> None:
        self.rows[id] = {"id": id, "type": type or "general-purpose", "status": "running"}
        if len(self.rows) > MAX_SUBAGENTS:
            del self.rows[next(iter(self.rows))]

    def ended(self, id: str, reason: str) -> None:
        if row := self.rows.get(id):
            row["status"] = _STATUS_BY_REASON.get(reason, "failed")

    def uses(self, id: str, model: str, effort: str) -> bool:
        """Returns whether that changed anything."""
        row, news = self.rows.get(id), {"model": model} | ({"effort": effort} if effort else {})
        if row is None or news.items() <= row.items():
            return False
        row.update(news)
        return True

"""What the user says that a set of calls cost."""

from pydantic import BaseModel


class StatedCost(BaseModel, frozen=True):
    hours: float | None = None
    hardware: str | None = None

    @classmethod
    def if_any(cls, hours: float | None, hardware: str | None) -> "StatedCost | None":
        return cls(hours=hours, hardware=hardware) if hours is not None or hardware else None

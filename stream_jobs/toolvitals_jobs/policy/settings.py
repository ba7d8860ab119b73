from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class PolicySettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    enable: list[Literal["breaker", "hint", "model", "fallback"]] = Field(default_factory=list)
    """The kinds of entry that take effect without waiting for a person."""
    hold_out: float = Field(default=0.1, ge=0, le=0.5)
    """The share of runs that go without each entry, to measure its effect."""
    fallback_models: dict[str, str] = Field(default_factory=dict)
    """From the model that agents ask for to the one to use while an incident names it."""
    breaker_failures: int = Field(default=5, ge=2, le=100)
    """Outages in a row, across the fleet, that break a tool."""
    breaker_seconds: float = Field(default=120, gt=0)
    """How long a breaker outlasts the last failure, unless the tool is seen to recover."""
    hint_failures: int = Field(default=5, ge=2, le=100)
    hint_hours: float = Field(default=168, gt=0)
    model_hours: float = Field(default=1, gt=0)
    """How long a switch outlasts its incident, which the switch itself ends."""
    path_days: float = Field(default=30, gt=0)
    """How long a reviewed path stays a fallback or a rule."""

"""The `[alerts]` section. A webhook's URL is a secret, so no error here repeats its input."""

import base64
import binascii
import os
from datetime import time
from fnmatch import fnmatchcase
from typing import Annotated, Any, Final, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    field_validator,
    model_validator,
)

from toolvitals.digests import digest_text
from toolvitals_store.incidents import Incident

Severity = Literal["info", "warning", "critical"]
_RANK: Final = {"info": 0, "warning": 1, "critical": 2}
_SLACK_HOSTS: Final = ("hooks.slack.com", "hooks.slack-gov.com")


def _web_url(text: str) -> str:
    try:
        return str(HttpUrl(text.strip()))
    except ValueError:
        raise ValueError("must be a URL that starts with http:// or https://") from None


def _signing_key(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip().removeprefix("whsec_")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) < 16:
        raise ValueError("must be whsec_ and 16 or more random bytes in base64: try openssl rand -base64 32")
    return SecretStr(text)


_SecretUrl = Annotated[SecretStr, AfterValidator(lambda url: SecretStr(_web_url(url.get_secret_value())))]
_SigningKey = Annotated[SecretStr, AfterValidator(_signing_key)]


class Route(BaseModel):
    """One destination, and what it gets."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    name: str = ""
    url: _SecretUrl
    secret: _SigningKey | None = None
    format: Literal["slack", "webhook"] | None = None
    agents: list[str] = ["*"]
    environments: list[str] = ["*"]
    min_severity: Severity = "warning"
    notices: bool = True
    digest: bool = True
    per_minute: int = Field(default=20, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _from_variables(cls, given: Any) -> Any:
        """`url_env` and `secret_env` name variables, so that the file can be committed."""
        if isinstance(given, dict):
            given = dict(given)
            for key in ("url", "secret"):
                if (variable := given.pop(f"{key}_env", None)) is not None:
                    if key in given or not os.environ.get(str(variable)):
                        raise ValueError(
                            f"{key}_env must name a variable that is set, and takes the place of {key}"
                        )
                    given[key] = os.environ[variable]
        return given

    @field_validator("agents", "environments", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _defaults_from_url(self) -> Self:
        url = self.url.get_secret_value()
        host = urlsplit(url).hostname
        self.name = self.name or f"{host}-{digest_text(url)[:6]}"
        self.format = self.format or ("slack" if host in _SLACK_HOSTS else "webhook")
        return self

    def covers(self, agent: str, environment: str) -> bool:
        return _matches(agent, self.agents) and _matches(environment, self.environments)

    def wants(self, incident: Incident) -> bool:
        return (
            self.covers(incident.agent, incident.environment)
            and _RANK[incident.severity] >= _RANK[self.min_severity]
            and (self.notices or not incident.is_notice)
        )


def _matches(name: str, patterns: list[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


class AlertSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    url: _SecretUrl | None = None
    """The quick way: one route with the defaults."""
    secret: _SigningKey | None = None
    routes: list[Route] = []
    base_url: Annotated[str, AfterValidator(_web_url)] | None = None
    """Where people reach the dashboard."""
    timezone: str = "UTC"
    digest_at: time | None = None

    @field_validator("url", "secret", "base_url", "digest_at", mode="before")
    @classmethod
    def _empty_is_unset(cls, given: Any) -> Any:
        return None if given == "" else given

    @field_validator("digest_at", mode="before")
    @classmethod
    def _time_of_day(cls, given: Any) -> Any:
        if isinstance(given, int | float):
            raise ValueError('must be a time of day, such as "09:00"')
        return given.zfill(5) if given and isinstance(given, str) else given

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is no time zone: use a name such as Europe/Berlin") from None
        return name

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if self.secret and not self.url:
            raise ValueError("secret signs what is sent to url, which is not set; a route has its own secret")
        urls: dict[str, SecretStr] = {}
        for route in self.all_routes:
            if urls.setdefault(route.name, route.url) != route.url:
                raise ValueError(f"two routes are named {route.name!r}")
        return self

    @property
    def all_routes(self) -> list[Route]:
        quick = [Route(name="default", url=self.url, secret=self.secret)] if self.url else []
        return [*quick, *self.routes]

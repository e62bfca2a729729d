"""The settings, from `crmguard.toml` in the home and from `CRMGUARD_*` variables, which win."""

import difflib
import json
import os
import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from crmguard_server.config.home import PREFIX, Home, SetupError
from crmguard_server.config.identity import SCOPE_NAME, SERVICES, require_distinct, require_unambiguous
from crmguard_server.config.masking_rules import DEFAULT_REGIONS, Rules, checked_pattern, checked_region


def _whole(value: object) -> object:
    """pydantic would read `true` as 1, and so too the `1.000` of somebody who meant a thousand."""
    if isinstance(value, bool | float) or (isinstance(value, str) and "." in value):
        raise ValueError("it takes a whole number, without separators")
    return value


def _split(value: object) -> object:
    if isinstance(value, str) and value.startswith('["'):
        return json.loads(value)
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _patterns(value: object) -> object:
    """A pattern may hold commas and spaces, so text is a JSON list, or else one pattern on each line."""
    if not isinstance(value, str):
        return value
    if not re.match(r'\s*\[\s*("|\]\s*$)', value):
        return [line for line in value.splitlines() if line] or [value]
    try:
        return json.loads(value)
    except ValueError:
        raise ValueError("it is no JSON list. Double each backslash, or write one pattern on each line") from None


def _table(value: object) -> object:
    if isinstance(value, dict) and any(isinstance(each, dict) for each in value.values()):
        raise ValueError("TOML splits a name at its dots. Put each name in quotes")
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError('it takes a table, which in a variable is JSON: {"theirs": "ours"}') from None


def _between(least: int, most: int) -> tuple[object, ...]:
    return Field(ge=least, le=most), BeforeValidator(_whole)


Number = Annotated[int, *_between(1, 10**9)]
Url = Annotated[str, Field(pattern=r"^https?://[\w.\[\]:-]+(/[\w./~-]*)?$")]
Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Name = Annotated[str, Field(min_length=1)]
Scope = Annotated[str, Field(pattern=f"^{SCOPE_NAME}$")]
Flows = Annotated[dict[Name, Name], NoDecode, BeforeValidator(_table)]
Scopes = Annotated[dict[Scope, Scope], NoDecode, BeforeValidator(_table)]
Regions = Annotated[list[Annotated[str, AfterValidator(checked_region)]], NoDecode, BeforeValidator(_split)]
Patterns = Annotated[list[Annotated[str, AfterValidator(checked_pattern)]], NoDecode, BeforeValidator(_patterns)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="forbid", frozen=True)

    integration: str = Field(
        "sales",
        pattern=r"^(sales|[\w.]+:[\w.]+)$",
        description="`MODULE:NAME` of an `Integration`, or `sales` for the mock CRM's.",
    )

    row_limit: Annotated[int, *_between(1, 10_000)] = Field(25, description="Rows in one result.")
    row_budget: Number = Field(500, description="Rows that one flow account may read for one person in the window.")
    write_budget: Number = Field(50, description="Ungated writes for the same pair in the window.")
    budget_window: Number = Field(3600, description="Seconds. The window slides.")
    rate_limit: Number = Field(
        20, description="Tool calls a second for the same pair, per process, with a burst of twice that."
    )
    max_result_bytes: Annotated[int, *_between(2048, 10**9)] = Field(
        32768, description="Bytes in one result, both channels together. A page ends early to fit."
    )
    token_ttl: Number = Field(300, description="Seconds that an access token from the mock's issuer lasts.")
    proposal_ttl: Number = Field(900, description="Seconds in which a proposal must be approved and executed.")
    proposal_limit: Number = Field(20, description="Open proposals that one person may have.")
    on_duty: dict[str, list[str]] = Field(
        {}, description="For a CRM with no rule of its own: who may approve each class of operation, besides the owner."
    )
    notify: dict[str, str] = Field(
        {}, repr=False, description="From a person to the Apprise URL at which the desk tells them of a proposal."
    )
    desk_notice: str = Field("", description="A sentence that the desk shows under a proposal once it is decided.")
    crm_timeout: Number = Field(5, description="Seconds to wait for the CRM or the issuer.")

    regions: Regions = Field(list(DEFAULT_REGIONS), description="Whose national phone formats to expect in typed text.")
    mask_patterns: Patterns = Field(
        [], description="Regular expressions for more values to hide in typed text. In TOML, put each in single quotes."
    )
    keep_patterns: Patterns = Field([], description="Regular expressions for values that masking must leave alone.")

    crm_url: Url = Field("http://127.0.0.1:8700", description="The CRM's API.")
    crm_resource: str = Field("", description="The audience of the CRM's tokens, if it is not `crm_url`.")
    issuer_url: Url = Field("http://127.0.0.1:8701", description="The authorization server, exactly as in `iss`.")
    read_url: Url = Field("http://127.0.0.1:8702/mcp", description="The read server's address.")
    write_url: Url = Field("http://127.0.0.1:8703/mcp", description="The write server's address.")
    desk_url: Url = Field("http://127.0.0.1:8704", description="The approval desk's address.")
    person_claim: str = Field("sub", min_length=1, description="The token claim that names the person.")
    account_claim: str = Field("account", min_length=1, description="The token claim that names the flow's account.")
    flows: Flows = Field({}, description="From each value of `account_claim` to a flow. If set, others are refused.")
    scopes: Scopes = Field({}, description="From the provider's names for scopes to those that the tools declare.")
    read_audience: str = Field("", description="The `aud` of the read server's tokens, if it is not `read_url`.")
    write_audience: str = Field("", description="The `aud` of the write server's tokens, if it is not `write_url`.")
    desk_audience: str = Field("", description="The `aud` of the desk's tokens, if it is not `desk_url`.")
    ignored_audiences: Names = Field([], description="Audiences that may stand beside ours, such as a userinfo URL.")
    audience_parameter: Literal["resource", "audience", "none"] = Field(
        "resource", description="How the provider is told what a token is for: `resource`, `audience` or `none`."
    )
    desk_client_id: Name = Field("desk", description="The OAuth client with which approvers sign in at the desk.")
    database_url: str = Field(
        "", repr=False, description="A `postgresql://` URL. The log, proposals and budgets go there, not in `audit.db`."
    )
    allowed_hosts: Names = Field([], description="`Host` values to accept besides loopback, such as a proxy's name.")
    allowed_origins: Names = Field([], description="`Origin` values to accept besides loopback.")

    @property
    def crm_audience(self) -> str:
        return self.crm_resource or self.crm_url

    @property
    def masking(self) -> Rules:
        return _rules(self.max_result_bytes, tuple(self.regions), tuple(self.mask_patterns), tuple(self.keep_patterns))

    def url_of(self, service: str) -> str:
        url: str = getattr(self, f"{service}_url")
        return url

    def audience_of(self, service: str) -> str:
        if service == "crm":
            return self.crm_audience
        return getattr(self, f"{service}_audience") or self.url_of(service)

    def asking_for(self, service: str) -> dict[str, str]:
        """The parameter with which to ask the provider for a token for this service, or for the `crm`."""
        if self.audience_parameter == "resource":  # a host sends the URL too
            return {"resource": self.crm_audience if service == "crm" else self.url_of(service)}
        return {"audience": self.audience_of(service)} if self.audience_parameter == "audience" else {}

    @model_validator(mode="after")
    def _keep_tokens_apart(self) -> Self:
        require_distinct((f"{service}_url", self.url_of(service)) for service in SERVICES)
        audiences = [(self._audience_setting(service), self.audience_of(service)) for service in SERVICES]
        audiences += [("crm_resource" if self.crm_resource else "crm_url", self.crm_audience)]
        require_distinct([*audiences, *(("ignored_audiences", each) for each in self.ignored_audiences)])
        require_distinct([("desk_client_id", self.desk_client_id), *(("flows", each) for each in self.flows)])
        require_unambiguous(self.scopes)
        return self

    def _audience_setting(self, service: str) -> str:
        return f"{service}_audience" if getattr(self, f"{service}_audience") else f"{service}_url"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


@lru_cache(16)
def _rules(max_result_bytes: int, regions: tuple[str, ...], mask: tuple[str, ...], keep: tuple[str, ...]) -> Rules:
    """Remembered by their values and not on the settings, so that a changed copy of the settings gets its own."""
    max_text_bytes = min(Rules.max_text_bytes, max_result_bytes // 20)
    return Rules(max_text_bytes, regions, tuple(map(re.compile, mask)), tuple(map(re.compile, keep)))


def load_settings(home: Home) -> Settings:
    """While a stack is up in this home, its addresses stand in for the default ones."""
    running: dict[str, Any] = {f"{name}_url": url for name, url in home.stack_urls().items()}
    written = home.written_settings()
    for key in written.keys() - Settings.model_fields.keys():
        raise SetupError(f"{home.settings} has an unknown setting, {key!r}. {_suggestion(key) or 'Remove it.'}")
    # Only a near miss is refused, because platforms such as Kubernetes invent variables with a service's prefix.
    for variable in os.environ:
        key = variable.removeprefix(PREFIX).lower()
        if variable.startswith(PREFIX) and key not in Settings.model_fields and (hint := _suggestion(key, 0.8)):
            raise SetupError(f"The variable {variable} is not a setting. {hint}")
    try:
        return Settings(**{**running, **written, "database_url": home.database_url})
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            raise SetupError(f"The settings contradict each other: {reason}. Change one of them.") from None
        key = str(problem["loc"][0])
        source = PREFIX + key.upper() if os.environ.get(PREFIX + key.upper()) else f"{key} in {home.settings}"
        value = repr(problem["input"]) if Settings.model_fields[key].repr else "as it is"  # those hold secrets
        raise SetupError(f"{source} cannot be {value}: {reason}.") from None


def commented_defaults() -> str:
    """The text of a new home's `crmguard.toml`."""
    lines = ["# crmguard's settings. Remove the # in front of a setting to change it, then restart the stack."]
    for name, field in Settings.model_fields.items():
        lines += ["", f"# {field.description}", f"# {name} = {field.default!r}".replace("'", '"')]
    return "\n".join(lines) + "\n"


def _suggestion(key: str, closeness: float = 0.6) -> str | None:
    matches = difflib.get_close_matches(key.lower(), Settings.model_fields, 1, closeness)
    return f"Did you mean {matches[0]}?" if matches else None

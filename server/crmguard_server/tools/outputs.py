"""The types of tools' results. A field's type says how it is masked. They work in any pydantic program."""

import secrets
from collections.abc import Callable
from functools import cache
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from crmguard_server.config.keys import Keys
from crmguard_server.config.masking_rules import Rules
from crmguard_server.masking.masker import Masker
from crmguard_server.tools.inputs import LOGIN, TEXT_ID
from crmguard_server.tools.marks import Untrusted


def masked_by(mask: Callable[[Masker, str], str]) -> AfterValidator:
    """The server validates with its own `Masker` as the context. Any other program gets the default rules."""

    def apply(value: str, info: ValidationInfo[object]) -> str:
        masker = info.context if isinstance(info.context, Masker) else _default_masker()
        masked = mask(masker, value)
        if masked != value and info.field_name:
            masker.masked_fields.add(info.field_name)
        return masked

    return AfterValidator(apply)


@cache
def _default_masker() -> Masker:
    """Its key is random, so its pseudonyms hold for one process."""
    return Masker(Keys(secrets.token_urlsafe(32)), Rules())


Phone = Annotated[str, masked_by(Masker.phone), Field(description="The last four digits.")]
Email = Annotated[str, masked_by(Masker.email), Field(description="The domain.")]
TaxId = Annotated[str, masked_by(Masker.tax_id), Field(description="A pseudonym: equal tax ids get equal ones.")]
Typed = Annotated[str, masked_by(Masker.text), Untrusted]

# The patterns keep a field that needs no mask from becoming a way round one.
Money = Annotated[str, Field(pattern=r"^-?[0-9]{1,20}\.[0-9]{2}$", description="Exact, in the currency beside it.")]
Currency = Annotated[str, Field(pattern=r"^[A-Z]{3}$")]
Day = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
Moment = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}Z$")]
Person = Annotated[str, Field(pattern=f"^{LOGIN}$")]
Approver = Annotated[str, Field(pattern=r"^.{1,255}$")]
"""Whatever the issuer calls a person, even a number. It comes from a verified token, and never from a record."""
OwnId = Annotated[int, Field(validation_alias="id")]
OwnTextId = Annotated[str, Field(validation_alias="id", pattern=f"^{TEXT_ID}$")]


class Output(BaseModel):
    """An allow-list: `Customer.model_validate(row)` drops every field that it does not name, and masks the others."""

    model_config = ConfigDict(
        extra="ignore",
        strict=True,
        defer_build=True,
        json_schema_extra={"additionalProperties": False},
        json_schema_mode_override="serialization",
        json_schema_serialization_defaults_required=True,
    )

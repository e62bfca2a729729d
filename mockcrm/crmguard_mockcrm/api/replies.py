"""The replies, as the API's description gives them. SQLite builds the real ones, so no request pays for these."""

from datetime import date, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from crmguard_mockcrm.schema import Stage
from crmguard_mockcrm.visibility import Level

T = TypeVar("T")
Amount = Annotated[str, Field(pattern=r"^[0-9]+\.[0-9]{2}$", examples=["184000.00"])]
OfTheBuyer = Annotated[str | None, Field(description="Null unless the token may also read that contact.")]


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Stored(Reply):
    created_at: datetime
    updated_at: datetime
    version: int


class User(Stored):
    id: str = Field(description="The login.")
    object: Literal["user"]
    name: str
    email: str
    phone: str
    role: str
    team_id: int
    territory_id: int
    visibility: Level
    duties: str = Field(description="The classes of operation that this person may approve, separated by spaces.")
    enabled: bool


class Account(Stored):
    id: int
    object: Literal["account"]
    owner_id: str
    name: str
    tax_id: str
    industry: str
    city: str
    credit_limit: Amount


class Contact(Stored):
    id: int
    object: Literal["contact"]
    owner_id: str
    account_id: int
    account_name: str
    name: str
    title: str
    email: str
    phone: str
    birth_date: date | None
    home_address: str | None


class Deal(Stored):
    """Custom fields appear beside these, under names that begin with `x_`."""

    model_config = ConfigDict(json_schema_extra={"patternProperties": {"^x_": {"type": ["string", "null"]}}})

    id: int
    object: Literal["deal"]
    owner_id: str
    account_id: int
    contact_id: int | None
    name: str
    kind: str
    stage: Stage
    amount: Amount
    margin: Amount
    currency: str
    discount_percent: int
    payment_terms: str | None
    competitor: str | None
    close_date: date
    next_step: str
    contact_name: OfTheBuyer
    contact_email: OfTheBuyer
    contact_phone: OfTheBuyer


class DealName(Reply):
    """What `only=name` leaves of a deal."""

    id: int
    object: Literal["deal"]
    version: int
    name: str


class Note(Stored):
    id: int
    object: Literal["note"]
    owner_id: str
    deal_id: int
    author_id: str
    body: str


class Email(Stored):
    id: int
    object: Literal["email"]
    owner_id: str
    contact_id: int
    sender_id: str
    recipient: str
    subject: str
    body: str


class Receipt(Reply):
    """It stands for a written record that the caller cannot see, such as one that was handed to another owner."""

    id: int | str
    object: str
    version: int


class Page(Reply, Generic[T]):
    items: list[T]
    total: int = Field(description="The rows that match, on all pages together.")
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last one.")


class Change(Reply):
    version: int = Field(description="The version that this change made.")
    action: Literal["create", "update", "delete", "merge", "no_change", "erase"]
    account: str | None = Field(description="The flow's account, if a program acted.")
    on_behalf_of: str
    at: datetime
    idempotency_key: str | None
    old_values: dict[str, Any]


class StageSum(Reply):
    stage: Stage
    count: int
    amount: Amount
    currency: str


class Pipeline(Reply):
    owner_id: str
    stages: list[StageSum]


class Flow(Reply):
    id: str
    enabled: bool


class Applied(Reply):
    applied: bool
    record: Receipt | None


class Fits(Reply):
    fit: list[bool]


class DealNumbers(Reply):
    deal_ids: list[int]


class Sight(Reply):
    owners: list[str] | None


class Verdicts(Reply):
    allowed: list[bool] = Field(description="One for each question, in order.")

"""Says whose data a reply held, beyond the records that it was made from."""

from collections.abc import Collection, Sequence
from functools import cache

from pydantic import AliasChoices, AliasPath, BaseModel

from crmguard_server.audit.entry import EmbeddedRefs
from crmguard_server.connector import Connector, Embedded
from crmguard_server.records import ROW, Record, Report


def is_unattributed(found: object, records: Sequence[Record]) -> bool:
    """A report with no owner was made from no record, and one of sums shows none."""
    if isinstance(found, Report):
        return bool(found.owners) and not found.only_sums
    return isinstance(found, dict) or any(record.type == ROW for record in records)


def embedded_in(
    records: Sequence[Record], crm: type[Connector], model: type[BaseModel], masked: Collection[str]
) -> list[EmbeddedRefs]:
    """`model` is the one through which the records were shown."""
    found: list[EmbeddedRefs] = []
    for carrier, embedded, shown_as in _shown_by(crm, model):
        ids = [
            record.fields[embedded.id_field]
            for record in records
            if record.type == carrier
            and record.fields.get(embedded.id_field) is not None
            and any(record.fields.get(name) for name in shown_as)
        ]
        if ids:
            fields = [embedded.fields[name] for name in shown_as]
            hidden = [embedded.fields[name] for name, shown in shown_as.items() if all(e in masked for e in shown)]
            once = list(dict.fromkeys(ids))
            found.append({"type": embedded.type, "ids": once, "fields": fields, "masked_fields": hidden})
    return found


@cache
def _shown_by(crm: type[Connector], model: type[BaseModel]) -> list[tuple[str, Embedded, dict[str, list[str]]]]:
    """Each embedded record of which the model shows a field, with the names under which it shows each."""
    found = []
    for carrier, declared in crm.embedded.items():
        for embedded in declared:
            shown_as = {name: shown for name in embedded.fields if (shown := _names_for(name, model))}
            if shown_as:
                found.append((carrier, embedded, shown_as))
    return found


def _names_for(source: str, model: type[BaseModel]) -> list[str]:
    names = [name for name, field in model.model_fields.items() if source in _sources(field.validation_alias or name)]
    return names or ([source] if model.model_config.get("extra") == "allow" else [])


def _sources(alias: str | AliasPath | AliasChoices) -> list[str | int]:
    if isinstance(alias, AliasChoices):
        return [path[0] for path in alias.convert_to_aliases()]
    return [alias.path[0] if isinstance(alias, AliasPath) else alias]

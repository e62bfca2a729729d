"""Reads the words before a number, in English, German and Polish, to learn what kind of number it is."""

import re
from typing import Literal

Label = Literal["phone", "reference", "topic", "amount"]
"""A `reference` names the number, as `invoice` does. A `topic` such as `customer` may as well stand before a phone."""
Word = Label | Literal["filler", "preposition"]

_WORDS: dict[Word, str] = {
    "phone": """tel telephone phone ph mob mobile cell cellphone fax faks kom fon handy festnetz durchwahl ruf rückruf
        zentrale hotline landline switchboard direct ddi whatsapp sms call ring dial anrufen erreichbar tlf tél
        mobil""",
    "reference": """po order orders invoice invoices inv quote quotation ticket tickets case ref reference tracking
        shipment parcel consignment waybill awb contract agreement tender rfp rfq rma sku ean gtin upc isbn serial sn
        batch build version ver firmware ip zip booking confirmation incident requisition claim policy duns crn
        transaction receipt memo imei krs regon bdo hra hrb bzp fv zam sygn wz indeks aktenzeichen az gutschrift
        auftrag auftrags bestell bestellung rechnung rechnungs rechnungen angebot angebots sendung sendungs vertrag
        vertrags vorgang vorgangs artikel lieferschein beleg ausschreibung auftragsbestätigung serien chargen""",
    "topic": """so part item lot v release request project opp opportunity record meeting webinar company house charity
        vendor supplier customer client subscription asset job model dhl dpd ups fedex usps gls inpost hermes sap erp
        klienta dostawcy partii kunden kd projekt material paket referenz debitoren lieferanten art best lieferung
        sprawa sprawy deal lead employee member registered registration reg pro bol lading container cart mac
        site store tenant org instance workspace device machine unit product catalog catalogue payment transfer delivery
        return dispatch docket england wales scotland solicitation bid grant campaign subscriber merchant partner
        kreditor kreditoren debitor kenn geräte maschinen buchung buchungs kostenstelle vergabe mandant standort
        kontrahenta urządzenia produktu przelewu dostawy rezerwacji polisy postępowanie postępowania""",
    "amount": """budget price cena ceny preis amount betrag total razem summe value wartość wert revenue turnover umsatz
        jahresumsatz auftragswert volumen cost costs koszt koszty kosten arr mrr tcv acv netto brutto limit quota target
        forecast pipeline cap qty quantity volume""",
    "filler": "no nos nr num number numbers numer numerem numeru nummer id is was ist lautet of code to von",
    "preposition": "on at unter pod",
}
_STEMS: dict[Word, str] = {
    "phone": "telef komórk stacjonarn dzwo zadzwo oddzwo mobilf",
    "reference": """zamówie zamowie faktur proform ofert umow przesył paczk przewozow zgłosze zlece przetarg reklamacj
        seryjn wersj""",
    "amount": "budżet kwot przych obrot obrót",
}
_COMPOUND_ENDS = ("vertrag", "auftrag", "rechnung", "bestellung", "angebot", "schein")
"""As in `Rahmenvertrag`."""
_BY_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_BY_STEM = {stem: kind for kind, stems in _STEMS.items() for stem in stems.split()}
_STEM = re.compile("|".join(_BY_STEM))
_LAST_WORD = re.compile(r"([ .:#=()/-]{0,4}+)([^\W\d_]++)")
"""For the reversed text. A comma, a semicolon, a digit or a line break parts a label from the number."""


def label_before(text: str, position: int) -> Label | None:
    """By the nearest word that is no filler, such as `no.`"""
    backwards = text[max(position - 50, 0) : position][::-1]
    at, loose = 1 if backwards.startswith(("\n:", "\n :")) else 0, False
    while found := _LAST_WORD.match(backwards, at):
        word, at = found[2][::-1].lower(), found.end()
        kind = _kind_of(word)
        if kind == "preposition":
            loose = True
        elif kind != "filler":
            ends_a_sentence = found[1] == " ." and len(word) > 4 and not word.endswith("nr")
            if ends_a_sentence:
                return None
            return "topic" if kind == "reference" and loose else kind
    return None


def _kind_of(word: str) -> Word | None:
    if kind := _BY_WORD.get(word):
        return kind
    if word.endswith(("nummer", "nr")):  # a German compound, such as Bestellnummer
        return _kind_of(word.removesuffix("nummer").removesuffix("nr"))
    if word.endswith(_COMPOUND_ENDS):
        return "reference"
    stem = _STEM.match(word)
    return _BY_STEM[stem[0]] if stem else None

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
        s/n p/n
        batch build version ver firmware ip zip booking confirmation incident requisition claim policy duns crn
        transaction receipt memo imei krs regon bdo hra hrb bzp fv zam sygn wz indeks aktenzeichen az gutschrift
        auftrag auftrags bestell bestellung rechnung rechnungs rechnungen angebot angebots sendung sendungs vertrag
        vertrags vorgang vorgangs artikel lieferschein beleg ausschreibung auftragsbestätigung serien chargen
        rg req trk txn hawb mawb gln mpan mprn npi iccid""",
    "topic": """so part item lot v release request project opp opportunity record meeting webinar company house charity
        vendor supplier customer client subscription asset job model dhl dpd ups fedex usps gls inpost hermes sap erp
        klienta dostawcy partii kunden kd projekt material paket referenz debitoren lieferanten art best lieferung
        sprawa sprawy lead employee member registered registration reg pro bol lading container cart mac
        site store tenant org instance workspace device machine unit product catalog catalogue payment transfer delivery
        return dispatch docket england wales scotland solicitation bid grant campaign subscriber merchant partner
        kreditor kreditoren debitor kenn geräte maschinen buchung buchungs kostenstelle vergabe mandant standort
        kontrahenta urządzenia produktu przelewu dostawy rezerwacji polisy postępowanie postępowania
        re ls fa fs pr cn wo asn estimate
        remittance leitweg tytule verwendungszweck
        notice meter zähler licznik ppe app application permit sales purchase reservation""",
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
_LAST_WORD = re.compile(r"([ .:#=()/-]{0,4}+)(N/S\b|N/P\b|[^\W\d_]++)")
"""For the reversed text. A comma, a semicolon, a digit or a line break parts a label from the number."""


def label_before(text: str, position: int) -> Label | None:
    """By the nearest word that is no filler, such as `no.` A reference that is not right beside it is only a topic."""
    backwards = text[max(position - 50, 0) : position][::-1]
    at = 1 if backwards.startswith(("\n:", "\n :")) else 0
    is_apart = passed_a_word = False
    while found := _LAST_WORD.match(backwards, at):
        gap, word, at = found[1], found[2][::-1].lower(), found.end()
        kind = _kind_of(word)
        is_apart = is_apart or kind == "preposition" or gap in (" - ", " / ")
        if kind == "filler" or kind == "preposition":
            continue
        if gap == " ." and len(word) > 4 and not word.endswith("nr"):
            return None  # the word ends a sentence
        if passed_a_word:
            return "topic" if kind in ("reference", "topic") else None
        if kind:
            return "topic" if kind == "reference" and is_apart else kind
        passed_a_word = True  # one other word may stand between, as in `FedEx Ground`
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

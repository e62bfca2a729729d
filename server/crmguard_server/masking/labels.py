"""Reads the words before a number, in English, German and Polish, to learn what kind of number it is."""

import re

_KINDS = re.compile(
    r"""(?P<phone> tel|tele[fp]\w*|\w*phone|ph|mob|mobil\w*|cell\w*|\w*fax|faks\w*|kom|komórk\w+|fon|handy\w*|festnetz\w*
          |durchwahl|rufnummer|rückruf\w*|zentrale|hotline|landline|switchboard|direct|ddi|whatsapp|sms|stacjonarn\w+
          |call|ring|dial|\w*dzwo[nń]\w*|anrufen|erreichbar|tlf|tél )
      | (?P<reference> po|so|orders?|invoices?|inv|quotes?|quotation|tickets?|cases?|ref|reference|tracking|shipment
          |parcel|consignment|waybill|awb|contract|agreement|tender|rf[pqi]|rma|sku|ean|gtin|upc|isbn|serial|sn|part|item
          |batch|lot|build|version|ver|v|release|firmware|ip|zip|booking|confirmation|incident|request|requisition|claim
          |policy|project|opp|opportunity|record|meeting|webinar|duns|crn|company|house|charity|vendor|supplier|customer
          |transaction|receipt|memo|subscription|asset|job|model|dhl|dpd|ups|fedex|usps|gls|inpost|hermes|sap|erp|imei
          |krs|regon|bdo|hr[ab]|fv|zam|zam[óo]wie\w+|faktur\w*|proform\w+|ofert\w+|umow\w+|przesył\w+|paczk\w+|przewozow\w+
          |zgłosze\w+|zlece\w+|przetarg\w*|reklamacj\w+|spraw[ay]|seryjny|wersj\w+|sygn\w*|klienta|partii|indeks|wz
          |\w*(?:bestell|auftrag|rechnung|angebot|sendung|vertrag|vorgang|artikel|liefer|beleg|ausschreibung)\w*
          |(?:kunden|kd|serien|projekt|ticket|material|paket|tracking|referenz|chargen|debitoren)(?:nummer|nr)?
          |aktenzeichen|az|gutschrift|art|best )
      | (?P<amount> budget|budżet\w*|price|cena|ceny|preis|amount|kwot\w+|betrag|total|razem|summe|value|wartość|\w*wert
          |revenue|turnover|\w*umsatz|przych[oó]d\w*|obr[oó]t\w*|\w*volumen|costs?|koszt\w*|kosten|arr|mrr|tcv|acv|netto
          |brutto|limit|quota|target|forecast|pipeline|cap|qty|quantity|volume )
      | (?P<filler> no|nos|nr|num|number|numbers|numer\w?|nummer|id|is|was|ist|lautet|of|on|at|unter|pod|code|to|von )""",
    re.VERBOSE,
)
_LAST_WORDS = re.compile(r"[ .:#=()/-]{0,4}+([^\W\d_]++)")
"""For the reversed text. A comma, a semicolon, a digit or a line break parts a label from the number."""


def label_before(text: str, position: int) -> str | None:
    """`phone`, `reference` or `amount`, by the nearest word that is no filler such as `no.`"""
    backwards, at = text[max(position - 50, 0) : position].lower()[::-1], 0
    if backwards.startswith(("\n:", "\n :")):
        at = 1
    while word := _LAST_WORDS.match(backwards, at):
        if not (kind := _KINDS.fullmatch(word[1][::-1])):
            return None
        if kind.lastgroup != "filler":
            ends_a_sentence = word[0].startswith(" .") and len(word[1]) > 4 and not word[1].startswith("rn")
            return None if ends_a_sentence else kind.lastgroup
        at = word.end()
    return None

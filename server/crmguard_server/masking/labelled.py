"""Finds the labels that announce a private value, in English, German and Polish, and has the value read."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from crmguard_server.masking import ids, secrets
from crmguard_server.masking.addresses import address_after
from crmguard_server.masking.birth_dates import birth_date_after
from crmguard_server.masking.findings import Finding

Reader = Callable[[str, re.Match[str]], Finding | None]

# Commas part the labels. A star stands for any ending, and a space for a space, a hyphen, an underscore or nothing.
_READERS: dict[str, Reader] = {
    "password, passwords, passwd, passwor*, pass code, pwd, pw, kennwort, hasło, hasła, hasłem, haslo, api key, "
    "api token, access token, client secret, secret key, access key, zugangscode, kenncode, startpasswort, "
    "initialpasswort, einmalpasswort, wlan schlüssel, wlanpasswort, klucz api": secrets.password_after,
    "pass phrase, recovery phrase, seed phrase": secrets.passphrase_after,
    "pin, pinu, puk, otp, 2fa, access code, door code, gate code, alarm code, entry code, verification code, "
    "backup code, recovery code, lockbox, keypad, türcode, torcode, kod dostępu, kod do, kod sms, "
    "safe code, lock code, key code, login code, kod pin, kod alarmu, domofon*, alarmcode, tresorcode": (
        secrets.pin_after
    ),
    "key, token*, secret, bearer, klucz*, schlüssel, lizenzschlüssel": secrets.key_after,
    "pass, login, log in, creds, credentials, zugangsdaten, dane logowania, dane do logowania": secrets.login_after,
    "dob, d.o.b, born, birth*, bday, b day, geb, geboren, geburts*, ur, urodz*, jahrgang": birth_date_after,
    "nip, nipu, vat, vatin, ust id*, ust, uid, umsatzsteuer*, steuernummer, steuer nr, st nr, st.-nr, st.nr, tax id, "
    "tax no, tax number, tax ref*, taxpayer, fein, itin, utr, nif, cif, tva, btw, iva, cvr, abn, gstin, dič": partial(
        ids.id_after, kind="tax"
    ),
    "ein, tin": partial(ids.id_after, kind="tax", adjacent=True),
    "pesel*, ssn, social security, nino, national insurance, national id, nhs, steuer id*, steueridentifikation*, "
    "idnr, identifikationsnummer, sozialversicherung*, rentenversicherung*, versichertennummer, sv nummer, sv nr, "
    "passport, paszport*, reisepass*, pass nr, passnummer, personalausweis*, ausweis*, perso, führerschein*, "
    "dowód os, dowod os, dowodu os, "
    "dowód, dowod, dowodu, prawo jazdy, prawa jazdy, driver's licen*, driver\u2019s licen*, drivers licen*, "
    "driver licen*, driving licen*, id card, identity card, dni, seria i numer, seria i nr": partial(
        ids.id_after, kind="id"
    ),
    "ni, dl, ss, licence no, license no, licence number, license number, license #, licence #": partial(
        ids.id_after, kind="id", adjacent=True
    ),
    "iban, sort code, routing, aba, blz, bankleitzahl, bankverbindung, bank account, nrb": partial(
        ids.id_after, kind="account"
    ),
    "account, acct, acc, a/c, s/c, sort, checking, konto, konta, kontonummer, kontonr, kto, rachunek, "
    "rachunku": partial(ids.id_after, kind="account", adjacent=True),
    "cvv, cvv2, cvc, cvc2, cv2, cid, security code, prüfziffer, prüfnummer, kartenprüfnummer": ids.security_code_after,
    "home, lives, living at, private address, wohnt, wohnhaft, privatadresse, privatanschrift, privat, mieszka, "
    "zamieszka*, adres domowy, adres prywatny": address_after,
}


def _pattern(label: str) -> str:
    return re.escape(label).replace(r"\ ", "[ _-]?").replace(r"\*", r"[^\W\d]{0,20}+")


def _any_of(labels: list[str]) -> str:
    """Grouped by their first letter, so that most words are ruled out at one glance."""
    by_letter: dict[str, list[str]] = {}
    for label in sorted(labels, key=len, reverse=True):
        by_letter.setdefault(label[0], []).append(_pattern(label[1:]))
    return "|".join(f"{letter}(?:{'|'.join(rests)})" for letter, rests in by_letter.items())


_LABEL = re.compile(rf"(?<![^\W_])(?:{_any_of(', '.join(_READERS).split(', '))})(?![^\W\d])")
_WHICH = re.compile("|".join(f"({_any_of(labels.split(', '))})" for labels in _READERS))
_IN_ORDER = list(_READERS.values())
_ONLY_IN_CAPITALS = ("ein", "tin", "ni", "dl", "dni", "ss")
"""In lower case these are ordinary words."""


def find_labelled(text: str, lower: str) -> Iterator[Finding]:
    position = 0
    while label := _LABEL.search(lower, position):
        position = label.end()
        if label[0] in _ONLY_IN_CAPITALS and not text[label.start() : position].isupper():
            continue
        which = _WHICH.fullmatch(label[0])
        assert which
        if found := _IN_ORDER[(which.lastindex or 0) - 1](text, label):
            yield found
            position = found.end

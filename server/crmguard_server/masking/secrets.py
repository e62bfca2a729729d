"""Finds passwords, PINs and keys: after their label, in a URL, or by their own look."""

import re
from collections.abc import Iterator

from crmguard_server.masking.findings import Finding

_TOKEN = re.compile(
    r"""[ \n]*+ (?: (?P<sign> [:=>-]++(?=\s) | [:=]++ ) [ \n]*+ )?
    (?: ["„“'`] (?P<quoted>[^\n"”“'`]{3,80}) ["”“'`] (?!\w) | (?P<bare> [^\s:=]++ (?:[:=]++[^\s:=]++)*+ =*+ ) )""",
    re.X,
)
_LINKS = frozenset({"is", "was", "ist", "lautet", "to", "jest", "brzmi", "now", "jetzt", "auf", "na"})
_PURPOSES = frozenset({"for", "of", "on", "to", "do", "dla", "od", "für", "zum", "zur", "vom", "des", "der"})
_ORDINARY = re.compile(
    r"the|an?|not|no|in|on|by|via|per|be|to|too|still|being|same|sent|set|see|with|now|valid|wrong|weak|ready|for|and"
    r"|reset|tbd|n/a|[a-z]{3,}(?:ed|ly)|missing|pending|coming|that|his|her|their|our|nicht|noch|im|ab|wie|ein|das"
    r"|kommt|folgt|abgelaufen|falsch|nie|w|z|sms\w*|już|wy[sś]\w+|osobno|jest|ten|to|takie|jetzt"
)
_SECRET_LOOK = re.compile(r"\d|[a-z][A-Z]|\w[!@#$%^&*_+]|[!@#$%^&*]\w")
_DATE_OR_LINK = re.compile(r"\d{1,4}[./-]\d\d?[./-]\d{1,4}|\d\d?[:.]\d\d|(?:19|20)\d\d|https?://.*|\S+@\S+\.[a-z]+")
_PIN = re.compile(r"[^\d\n.,;]{0,30}?(?<![\w/-])([#*]?\d(?: ?\d|-\d){2,11}[#*]?)(?![\w%]|[.,/:]\d)")
_NAME_AND_PASSWORD = re.compile(
    r"(?: [^\s:]{1,20}){0,3}?[:=]? [^\s/:]{2,60}+(?: / |/)(?=\S{0,80}[\d!#$&*])(\S{3,80}[^\s.,;)])"
)
_REACH = 120
_REST_OF_WORD = re.compile(r"""(?!["'”“`])\S*[^\s.,;)"'”“`]""")
_AFTER_A_LABEL = re.compile(r"""[ \n:=]|->|['\u2019]s |["'](?=:)""")
_REST_OF_LINE = re.compile(r"(?: is| ist|:| =) ?([^\n,;.]{3,120})")

_IN_URL = re.compile(
    r"""[?&#;] (?: [\w-]{0,30}(?:token|key|secret|sig|signature|pass|password|passcode|pwd|auth|session|credential)
                 | code|sid|sessionid|jwt|otp|pin|pw|hash|invite ) = ([^\s&#"'<>]*[^\s&#"'<>.,;)])
      | [?&] \w{1,20} = ( (?=[\w-]{0,40}\d) (?=[\w-]{0,40}(?-i:[a-z])) (?=[\w-]{0,40}(?-i:[A-Z])) [\w%-]{8,} )
      | :// [^\s/:@]{1,64} : ([^\s/]{1,128}) (?=@)
      | / (?:reset|reset-password|invite|token|verify|magic|share|s) / ( (?=[\w-]{0,40}\d) \w{10}[\w-]*+ )""",
    re.VERBOSE | re.IGNORECASE,
)
_LONG_WORD = re.compile(r"(?<![\w+-])[\w+-]{20,}+(?:\.[\w-]{10,}+){0,2}=*+", re.ASCII)
_KEY_PREFIX = re.compile(r"[spr]k[_-]|gh[pousr]_|github_pat_|glpat-|xox\w-|A[KS]IA|AIza|eyJ|whsec_|\w+_(?:live|test)_")
_CHANGE_OF_CLASS = re.compile(r"[a-z](?=[A-Z\d])|\d(?=[A-Za-z])")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([^-]+)")


def _value_after(text: str, label: re.Match[str]) -> Finding | None:
    """`Password: x` and `the password for the portal is x` name a value. `Password reset is broken` does not."""
    if not (gap := _AFTER_A_LABEL.match(text, label.end())):
        return None
    position = label.end() if gap[0] in (":", "=", "->") else gap.end()
    words = ["is"] if gap[0].endswith("s ") else []
    while len(words) < 7 and (token := _TOKEN.match(text, position, position + _REACH)):
        if token["quoted"]:
            return Finding(*token.span("quoted"), "secret")
        if "\n" in token[0] and words and not token["sign"]:
            return None
        word = token["bare"].rstrip(".,;)")
        announced = bool(token["sign"] or (words and words[-1] in _LINKS and words != ["to"]))
        about_the_label = not words or words[0] in _PURPOSES or words[0] in _LINKS
        if _is_a_password(word, announced and about_the_label, announced or not words):
            return Finding(token.start("bare"), token.start("bare") + len(word), "secret")
        if token["bare"].endswith((".", ",", ";", "?")):
            return None
        position = token.end()
        words.append(word.lower())
    return None


def _is_a_password(word: str, named: bool, near: bool) -> bool:
    if len(word) < 3:
        return False
    if named:
        return not _ORDINARY.fullmatch(word.lower()) and not word.startswith("http")
    if near and word.isdigit():
        return len(word) > 3
    if not _SECRET_LOOK.search(word) or _DATE_OR_LINK.fullmatch(word) or word.startswith("-"):
        return False
    return len(word) > 3 if near else len(word) > 5 and not word.isalpha() and word != word.upper()


def _whole(text: str, found: Finding | None) -> Finding | None:
    """A key can be longer than the stretch in which it was looked for."""
    if found is None:
        return None
    rest = _REST_OF_WORD.match(text, found.end)
    return found._replace(end=rest.end()) if rest else found


def password_after(text: str, label: re.Match[str]) -> Finding | None:
    return _whole(text, _value_after(text, label))


def passphrase_after(text: str, label: re.Match[str]) -> Finding | None:
    found = _REST_OF_LINE.match(text, label.end())
    return Finding(*found.span(1), "secret") if found else password_after(text, label)


def pin_after(text: str, label: re.Match[str]) -> Finding | None:
    """`pin` is also a verb, so a plain word after it is no secret."""
    if (found := _PIN.match(text, label.end())) and " down" not in found[0]:
        return Finding(*found.span(1), "secret")
    return key_after(text, label, shortest=5)


def login_after(text: str, label: re.Match[str]) -> Finding | None:
    """As in `login: anna / Spring26`, where only the second word is secret, and in `pass: Spring26`."""
    if found := _NAME_AND_PASSWORD.match(text, label.end()):
        return Finding(*found.span(1), "secret")
    if label[0] == "pass" and text.startswith((":", "="), label.end()):
        return password_after(text, label)
    return None if label[0].startswith("log") else key_after(text, label, shortest=6)


def key_after(text: str, label: re.Match[str], shortest: int = 10) -> Finding | None:
    """For labels that are also everyday words, such as `key`: the value must look like a secret."""
    found = _value_after(text, label)
    value = text[found.start : found.end] if found else ""
    if len(value) < shortest or value.isdigit() or _DATE_OR_LINK.fullmatch(value) or not _SECRET_LOOK.search(value):
        return None
    return _whole(text, found)


def find_url_secrets(text: str) -> Iterator[Finding]:
    for found in _IN_URL.finditer(text):
        yield Finding(*found.span(found.lastindex or 0), "secret")


def find_keys(text: str) -> Iterator[Finding]:
    """Keys without a label: those with an issuer's prefix, and long words whose case and digits look random."""
    if max(map(len, text.split())) < 20:
        return
    for found in _LONG_WORD.finditer(text):
        word = found[0]
        is_random = word not in (word.lower(), word.upper()) and len(_CHANGE_OF_CLASS.findall(word)) > len(word) / 4
        if is_random or _KEY_PREFIX.match(word):
            yield Finding(*found.span(), "secret")
    for found in _PRIVATE_KEY.finditer(text):
        yield Finding(*found.span(1), "secret")

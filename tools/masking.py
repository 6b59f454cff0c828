"""What a model sees of a text: personal details masked, and the middle of a long text left out.

Numbers are recognised by their shape and not by a country's rules or a checksum, so a mistyped one is masked too.
"""

import ipaddress
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeAlias

from .errors import InputError
from .extraction.sizes import cut
from .settings import Settings

Masker: TypeAlias = Callable[[str], str]

# Chinese and Japanese put no space before an address, so their letters count only if the address has no others.
_LETTER = r"0-9A-Za-z\u00c0-\u1fff"
_EMAIL = re.compile(
    rf"(?:[{_LETTER}._%+'-]{{1,64}}|[^\W_{_LETTER}]{{1,16}})(?:@|＠|%40|&#64;| ?[\[(]at[\])] ?)"
    rf"(?:[{_LETTER}-]{{1,63}}(?:\.| ?[\[(]dot[\])] ?)){{1,8}}[A-Za-z\u00c0-\u1fff]{{2,24}}"
)
_AT_SIGNS = ("@", "＠", "%40", "&#64;", "[at]", "(at)")
_DIGIT = re.compile(r"\d")
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IPV4 = re.compile(rf"(?<!\d)(?<!\d\.){_OCTET}(?:\.{_OCTET}){{3}}(?!\.?\d)")
_IPV6 = re.compile(r"(?<![0-9a-z])(?:[0-9a-f]{1,4}::?){1,7}[0-9a-f]{1,4}(?![0-9a-z])", re.IGNORECASE)
_LETTERED_ID = re.compile(
    r"""(?<![0-9a-z])(?:
        [a-z]{2}\d\d[ ]?(?:[a-z]{4}[ ]?)?\d{4}(?:[ ]?(?=[a-z]{0,3}\d)[0-9a-z]{4}){1,6}(?:[ ]?\d{1,3})?  # IBAN
      | [a-z]{2}[ ]?\d\d[ ]?\d\d[ ]?\d\d[ ]?(?:[A-D](?<![ ]a))  # British national insurance
      | [a-z]{1,3}\d{7,14}[a-z]? | \d{8}-?[a-z]                 # passports, licences, identity cards
      | \d{6}[a-z]\d{3,7}[0-9a-z]                               # Finnish and Corsican identity numbers
      | [a-z]{5}\d{4}[a-z]                                      # Indian PAN
      | [a-z]{6}\d\d[a-z]\d\d[a-z]\d{3}[a-z]                    # Italian fiscal code
      | [0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}(?<=[a-f:]\w\w|.[a-f]\w|..[a-f])  # a device's address
    )(?![0-9a-z])""",
    re.IGNORECASE | re.VERBOSE,
)
_ANNOUNCED = re.compile(
    r"""(\b(?:passport|licen[cs]e|ssn|id|account|acct|card|tel|telephone|phone|mobile|cell|fax|whatsapp)\b
        (?:[ .:\#]{0,3}(?:number|no|nr|is)\b){0,2}[ .:\#]{1,4})
    (?!(?:19|20)\d\d[-/ ](?:(?:19|20)\d\d|[01]\d[-/][0-3]\d)\b)
    (?:(?=(?:[a-z-]{0,4}\d){6})[0-9a-z][0-9a-z-]{4,30}[0-9a-z]|\d{2,4}(?:[ ]\d{2,4}){2,5})""",
    re.IGNORECASE | re.VERBOSE,
)
_DAY, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:1[5-9]|20)\d\d"
_DATE = rf"(?:{_YEAR}[-/.]{_DAY}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.](?:{_YEAR}|\d\d))"
_NUMBER = re.compile(
    rf"""(?P<ordinary>
        {_DATE}(?:-{_DATE})?(?![-/.]?\d)
      | \d\d?(?::\d\d){{1,2}}(?:\.\d+)?(?!\d)                       # times
      | [$€£¥₹]\d{{1,12}}(?:[.,]\d+)*(?:-\d+(?![-.]?\d))?(?!\d)     # prices
      | \d{{1,3}}(?:[., ]\d{{3}})+(?:[.,]\d\d)?[ ]?(?:[€£]|(?:eur|euros?|usd|dollars|kr)\b)
    )
    | [+(]{{0,2}}\d(?:(?:[ \t\u00a0\u202f]?[-\u2010-\u2015./_()]?[ \u00a0]?|\)-)\d)*""",
    re.IGNORECASE | re.VERBOSE,
)
_HARMLESS = re.compile(
    rf"""{_YEAR}(?:\D+{_YEAR})+                                   # years
    | (?:[1-9]|1\d)(?:[ ][12]?\d)+ | \d(?:\D+\d)+                 # sizes, scores, counting
    | (?:0|[1-9]\d{{0,5}})\.\d+(?:[ ]?[-/ ][ ]?\d{{1,3}}\.\d+)*   # decimals
    | [1-9]\d?[. ]?\d{{3}}[. ]?000                                # round amounts
    | [1-9]\d{{0,2}}(?:[. ]\d{{3}})?(?:[. ]000){{2,3}} | [1-9]\d{{3,6}}00000
    | [1-9]\d{{0,4}}00[ ]?[-\u2013][ ]?[1-9]\d{{1,4}}00           # ranges
    """,
    re.VERBOSE,
)
# Without a prefix, many countries' phone numbers have only seven or eight digits. So have dates and measurements.
_SHORT_PHONE = re.compile(r"\+.*|\d+\)?(?:[\s\u2010-\u2015-]\d{2,}){0,3}|0\d+/\d{4,}|\d\d(?:\.\d\d){3}")


def mask(text: str) -> str:
    """Replace e-mail addresses, IP addresses, and phone, card, account and ID numbers by placeholders."""
    if any(sign in text for sign in _AT_SIGNS):
        text = _EMAIL.sub("[email]", text)
    digits = len(_DIGIT.findall(text))
    if digits >= 4:
        text = _IPV4.sub("[ip]", text)
    if "::" in text or text.count(":") >= 7:
        text = _IPV6.sub(_mask_address, text)
    if digits < 4:
        return text
    text = _LETTERED_ID.sub("[number]", text)
    return _ANNOUNCED.sub(r"\1[number]", _NUMBER.sub(_mask_number, text))


def _mask_address(match: re.Match[str]) -> str:
    try:
        ipaddress.IPv6Address(match[0])
    except ValueError:
        return match[0]
    # A slice such as 1::2 and a name such as Face::add are valid addresses too.
    return "[ip]" if len(match[0]) > 6 and _DIGIT.search(match[0]) else match[0]


def _mask_number(match: re.Match[str]) -> str:
    if match["ordinary"] or len(match[0]) < 7:
        return match[0]
    number = match[0].lstrip("(")
    digits = len(_DIGIT.findall(number))
    private = digits >= 9 or (digits >= 7 and _SHORT_PHONE.fullmatch(number))
    if not private or _HARMLESS.fullmatch(number):
        return match[0]
    return "([number]" if match[0].count("(") > match[0].count(")") else "[number]"


class TextView:
    """Masks a text, then cuts it. In the other order a cut could leave half of a number unmasked."""

    def __init__(self, settings: Settings, masker: Masker | None = None) -> None:
        self._settings = settings
        self._masker = masker
        # A user's masker may take milliseconds, and a search shows each text many times.
        self._masked = self._mask if masker is None else lru_cache(maxsize=settings.max_rows)(self._mask)

    def __call__(self, text: str) -> str:
        return self._cut(self.mask(text))

    def mask(self, text: str) -> str:
        """The whole text, after the built-in masking and then the user's."""
        return self._masked(text)

    def cut_share(self, texts: Sequence[str]) -> float:
        """The share of these texts that lose their middle."""
        cuts = sum(self._cut(text) != text and self(text) != self.mask(text) for text in texts)
        return cuts / max(len(texts), 1)

    def to_json(self) -> dict[str, object]:
        """The settings that shape the view."""
        return self._settings.model_dump(include={"mask", "max_text_chars", "context_tokens"})

    def _mask(self, text: str) -> str:
        if self._settings.mask:
            text = mask(text)
        if self._masker is not None:
            text = self._masker(text)
            if not isinstance(text, str):
                raise InputError(f"The masker must return the masked text as a str, not a {type(text).__name__}.")
        # Half of a surrogate pair cannot be sent as UTF-8.
        return text if text.isascii() else text.encode(errors="replace").decode()

    def _cut(self, text: str) -> str:
        return cut(text, self._settings.max_text_chars, self._settings.context_tokens // 3)

"""Token counts without a tokenizer, whose vocabulary would have to be downloaded and differs between models."""

import math
import string

# Letters, digits, punctuation, line breaks, and the first bytes of characters that take 2, 3 and 4 bytes in UTF-8.
_KINDS = {
    b"a": string.ascii_letters.encode(),
    b"0": string.digits.encode(),
    b".": string.punctuation.encode(),
    b"\n": b"\n",
    b"2": bytes(range(0xC0, 0xE0)),
    b"3": bytes(range(0xE0, 0xF0)),
    b"4": bytes(range(0xF0, 0x100)),
}
_KIND_OF_BYTE = bytes(next((kind[0] for kind, codes in _KINDS.items() if code in codes), 32) for code in range(256))
# Set against OpenAI's o200k vocabulary, in which a number shares no token with what is next to it.
_TOKENS = {
    **{b"a": 0.24, b"0": 0.3, b".": 0.6, b"\n": 0.7, b"2": 0.33, b"3": 0.7, b"4": 1.8},
    **{b" 0": 1.6, b".0": 0.9, b"a0": 1.4, b"0a": 0.8},
}


def count_tokens(text: str) -> int:
    """Estimate the tokens of a text from the kinds of character that it holds."""
    kinds = text.encode(errors="replace").translate(_KIND_OF_BYTE)
    return math.ceil(sum(kinds.count(kind) * tokens for kind, tokens in _TOKENS.items()))


def most_tokens(text: str) -> int:
    """What no tokenizer exceeds, since a token holds at least one byte."""
    return len(text.encode(errors="replace"))

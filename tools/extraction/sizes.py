"""How much of a context a text may take, and how a text is cut to take less."""

from ..llm.tokens import count_tokens, most_tokens

GAP = " [...] "


def room_for(text: str) -> int:
    """Tokens to set aside. Tokenizers differ most outside ASCII, so there it is more than the estimate."""
    return count_tokens(text) + (most_tokens(text) - len(text)) // 3


def cut(text: str, chars: int, tokens: int) -> str:
    """Keep the start and the end of a text that has more characters or tokens than these."""
    shown = text
    while len(shown) > len(GAP) and (len(shown) > chars or (3 * len(shown) > tokens and room_for(shown) > tokens)):
        kept = max(0, min(chars, len(shown) * tokens // max(room_for(shown), 1)) - len(GAP))
        end = kept // 4
        shown = text[: kept - end] + GAP + text[len(text) - end :]
    return shown

"""A chat model as plain settings, so that what holds one can be pickled with no key inside."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from joblib.externals.loky.backend.reduction import register
from pydantic import SecretStr

from ..errors import InputError
from ..settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from .models import Role

_SECRET = re.compile(r"key|secret|password|credential|auth|(^|_)token($|_provider)|header|query|proxy", re.IGNORECASE)
_LIVE = re.compile(r"client$|^(callbacks|cache|rate_limiter|metadata|tags)$")


@dataclass(frozen=True)
class KeylessModel:
    """`secrets` reach only joblib's worker processes on this machine. Any other copy is left without them."""

    kind: type[BaseChatModel]
    options: dict[str, Any]
    secrets: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, model: BaseChatModel) -> Self:
        given = {name: getattr(model, name) for name in sorted(model.model_fields_set) if not _LIVE.search(name)}
        options = _public(given)
        secrets = {name: value for name, value in given.items() if name not in options or options[name] != value}
        return cls(type(model), options, secrets)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.kind, self.options)

    def __deepcopy__(self, _: object) -> Self:
        return self

    def revive(self, role: Role) -> BaseChatModel:
        """The model again, with its key from the environment if it has lost its own."""
        from langchain_openai import ChatOpenAI

        from .models import named_model

        fields = self.options | self.secrets
        if issubclass(self.kind, ChatOpenAI) and "openai_api_key" not in fields:
            # Left to itself it would send OpenAI's key to any server.
            settings = Settings.model_validate({f"{role}_url": fields.get("openai_api_base")})
            fields["openai_api_key"] = named_model(fields.get("model_name") or role, role, settings).openai_api_key
        declared = self.kind.model_fields
        try:
            return self.kind(**{(name in declared and declared[name].alias) or name: fields[name] for name in fields})
        except Exception as error:
            raise InputError(
                f"A pickle holds no key, and this {self.kind.__name__} cannot be made without what was left out. "
                f"Put its key in the environment, or pass the model again with set_params({role}=...)."
            ) from error


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: _public(each)
            for name, each in value.items()
            if not (isinstance(each, SecretStr) or _SECRET.search(str(name)))
        }
    if isinstance(value, str) and re.match(r"https?://", value):
        address = urlsplit(value)
        return address._replace(netloc=address.netloc.rpartition("@")[2], query="").geturl()
    return value


# A pickler reads this table when it is made, so this module must be imported before a model is first pickled.
register(KeylessModel, lambda model: (KeylessModel, (model.kind, model.options, model.secrets)))

"""The base class of settings and records, and the hash of such values."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    # A refused value may be a secret, and pydantic would otherwise quote it in its error, and so in tracebacks.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=(), hide_input_in_errors=True
    )


def digest(*parts: Any) -> str:
    """Returns a short hash of JSON-like values and models, the same in every process."""
    text = json.dumps(parts, sort_keys=True, default=lambda model: model.model_dump())
    return hashlib.sha256(text.encode()).hexdigest()[:32]

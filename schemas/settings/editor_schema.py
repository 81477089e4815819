"""The JSON Schema of pipeline.yaml, for editors. `make schema` writes it to schemas/pipeline.schema.json."""

import json

from wgan.schemas.settings.sections import Settings


def text() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Settings.model_json_schema()}
    for field in schema["properties"].values():
        if "$ref" in field:
            field.pop("default", None)  # Each setting inside states its own.
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    print(text(), end="")

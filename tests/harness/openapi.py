"""Holds every reply that any test gets against api/openapi.yaml."""
import re

import jsonschema
import yaml

from . import ROOT

DOCUMENT = yaml.safe_load((ROOT / "api/openapi.yaml").read_text())
OPERATIONS = {
    (method.upper(), path) for path, item in DOCUMENT["paths"].items() for method in item if method != "parameters"
}


def closed(schema):
    """A field that the description leaves out is a fault too."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        **({"additionalProperties": False} if "properties" in schema else {}),
        **{key: closed(value) for key, value in schema.items()},
    }


COMPONENTS = closed(DOCUMENT["components"])


def check(method, path, reply):
    """Returns the operation that the reply belongs to, or None if there is none."""
    found = [
        template
        for verb, template in OPERATIONS
        if verb == method and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
    ]
    responses = DOCUMENT["paths"][found[0]][method.lower()]["responses"] if found else {}
    described = responses[str(reply.status_code)] if reply.ok else COMPONENTS["responses"]["Problem"]
    if "content" in described:
        media = reply.headers["Content-Type"].split(";")[0]
        schema = {**closed(described["content"][media]["schema"]), "components": COMPONENTS}
        jsonschema.Draft202012Validator(schema).validate(reply.json() if "json" in media else reply.text)
    return (method, found[0]) if found else None

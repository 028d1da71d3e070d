"""A job's settings as the parameters of its flow, from which Prefect draws the run form."""

from collections.abc import Mapping
from inspect import Parameter, Signature
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import MISSING
from pydantic_core.core_schema import NullableSchema

from liftmark.config.job import JobSettings

ON_TOP = ("trial", "sources")


class _FormSchema(GenerateJsonSchema):
    def nullable_schema(self, schema: NullableSchema) -> JsonSchemaValue:
        """One box that may stay empty, in place of a tab for the value and a tab for None."""
        return self.generate_inner(schema["schema"])


def form_signature(model: type[JobSettings]) -> Signature:
    """A keyword for each setting, so that one run can change one and keep the others."""
    schema = model.model_json_schema(schema_generator=_FormSchema)
    properties = _inlined(schema["properties"], schema.get("$defs", {}))
    return Signature([_parameter(name, model, properties[name]) for name in _in_form_order(model)])


def _parameter(name: str, model: type[JobSettings], schema: dict[str, Any]) -> Parameter:
    field = model.model_fields[name]
    default = schema.pop("default", Parameter.empty if field.is_required() else None)
    default = _as_shown(default, schema)
    shown = WithJsonSchema(schema | {"title": name})
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        # The form would send a default of None, and the server would refuse it for its type.
        default=MISSING if default is None else default,
        annotation=Annotated[Any, shown, Field(description=field.description)],
    )


def form_values(settings: JobSettings, boxes: Mapping[str, Any]) -> dict[str, Any]:
    """What a deployment's form starts with. --new-baseline is for one run, so it is never there."""
    values = settings.model_dump(mode="json", exclude_none=True, exclude={"new_baseline"})
    return {name: _as_shown(value, boxes[name]) for name, value in values.items()}


def _as_shown(value: Any, box: Mapping[str, Any]) -> Any:
    is_share = isinstance(value, int | float) and box.get("type") == "string"
    return str(value).removesuffix(".0") if is_share else value


def settings_from_form(model: type[JobSettings], values: Mapping[str, Any]) -> JobSettings:
    return model.parse({name: value for name, value in values.items() if value is not MISSING})


def _in_form_order(model: type[JobSettings]) -> list[str]:
    """What is changed most comes first: then the job's own settings, then those of every job."""
    declared = (name for owner in model.__mro__ for name in vars(owner).get("__annotations__", ()))
    required = (name for name, field in model.model_fields.items() if field.is_required())
    names = dict.fromkeys([*ON_TOP, *required, *declared, *model.model_fields])
    return [name for name in names if name in model.model_fields]


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(part, definitions) for part in schema]
    if not isinstance(schema, dict):
        return schema
    target = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else {}
    merged = {**target, **schema}
    return {key: _inlined(part, definitions) for key, part in merged.items() if key != "$ref"}

"""The base class and field types that the record's models share."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema
from pydantic_core import core_schema

from stream_app.records.limits import MAX_LABEL_LENGTH, MAX_LIST_LENGTH

_LARGEST = 2**31 - 1  # Sums of these must fit in a stats row.


class RecordModel(BaseModel):
    # Unknown fields are skipped here and survive in the record's bytes, which are what we pass on.
    model_config = ConfigDict(
        strict=True, extra="ignore", cache_strings="keys", use_attribute_docstrings=True
    )


def _whole_numbers(least: int) -> GetPydanticSchema:
    """JSON has one kind of number, and data frames write the year 2015 as 2015.0."""
    integer = core_schema.int_schema(ge=least, le=_LARGEST, strict=True)
    rounded = core_schema.int_schema(ge=least, le=_LARGEST, strict=False)
    either = core_schema.union_schema(
        [integer, core_schema.chain_schema([core_schema.float_schema(strict=True), rounded])],
        mode="left_to_right",
        custom_error_type="whole_number",
        custom_error_message=f"Input should be a whole number from {least} to {_LARGEST}",
    )
    return GetPydanticSchema(lambda *_: either, lambda _, handler: handler(integer))


Integer = Annotated[int, _whole_numbers(-_LARGEST)]
Count = Annotated[int, _whole_numbers(0)]
Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Scores = Annotated[list[Score], Field(max_length=MAX_LIST_LENGTH, fail_fast=True)]
Label = Annotated[str, Field(max_length=MAX_LABEL_LENGTH)]
Labels = Annotated[list[Label], Field(max_length=MAX_LIST_LENGTH, fail_fast=True)]

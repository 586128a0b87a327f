"""The base class and field types that the record's models share."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from stream_app.records.limits import MAX_LABEL_LENGTH, MAX_LIST_LENGTH


class RecordModel(BaseModel):
    # Unknown fields are skipped here and survive in the record's bytes, which are what we pass on.
    model_config = ConfigDict(strict=True, extra="ignore", use_attribute_docstrings=True)


def _whole(number: object) -> object:
    """JSON has one kind of number, and data frames write the year 2015 as 2015.0."""
    return int(number) if type(number) is float and number.is_integer() else number


Integer = Annotated[int, Field(ge=-(2**53), le=2**53), BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=0, le=2**53), BeforeValidator(_whole)]
Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Scores = Annotated[list[Score], Field(max_length=MAX_LIST_LENGTH, fail_fast=True)]
Label = Annotated[str, Field(max_length=MAX_LABEL_LENGTH)]
Labels = Annotated[list[Label], Field(max_length=MAX_LIST_LENGTH, fail_fast=True)]

"""Everyday Python that Numba lacks."""

from typing import Any

from numba.core import imputils, types
from numba.extending import intrinsic


@intrinsic(prefer_literal=True)
def replace_field(typing: Any, record: Any, name: Any, value: Any) -> Any:
    """`record._replace(name=value)`."""
    position = record.fields.index(name.literal_value)
    kinds = [*record.types[:position], types.unliteral(value), *record.types[position + 1 :]]
    result = types.BaseTuple.from_types(kinds, record.instance_class)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        items = [builder.extract_value(args[0], index) for index in range(len(record))]
        items[position] = context.cast(builder, args[2], value, kinds[position])
        made = context.make_tuple(builder, result, items)
        return imputils.impl_ret_borrowed(context, builder, result, made)

    return result(record, name, value), emit

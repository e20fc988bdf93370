"""Python values in JSON. A value that JSON lacks is an object with a ``"type"`` key."""

import math
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd


def to_plain_json(value: Any) -> Any:
    """Return ``value`` with arrays as nested lists, NaN as None and infinities as strings."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else to_plain_json(value.tolist())
    if isinstance(value, dict):
        return {key: to_plain_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_plain_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def encode_value(value: Any) -> Any:
    """Return the JSON form from which `decode_value` restores ``value``, or raise TypeError."""
    match value:
        case np.generic() if not isinstance(value.item(), np.generic):
            return encode_value(value.item())
        case float() if not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        case None | str() | int() | float():
            return value
        case list() | range() | Set() | pd.Index():
            return [encode_value(item) for item in value]
        case tuple():
            return {"type": "tuple", "value": encode_value(list(value))}
        case Mapping() if all(isinstance(key, str) and key != "type" for key in value):
            return {key: encode_value(item) for key, item in value.items()}
        case Mapping():
            return {"type": "dict", "value": [encode_value(list(pair)) for pair in value.items()]}
        case pd.Series():
            # A RangeIndex means that the values are read by position, and not by name.
            index = None if isinstance(value.index, pd.RangeIndex) else encode_value(value.index)
            return {"type": "series", "index": index, "value": encode_value(value.array)}
        case pd.Categorical():
            return {
                "type": "categorical",
                "categories": encode_value(value.categories),
                "ordered": bool(value.ordered),
                "value": value.codes.tolist(),
            }
        case _ if hasattr(value, "__array__"):
            return _encode_array(np.asarray(value))
    raise TypeError(f"A value of type {type(value).__name__} has no JSON form.")


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    is_plain = array.dtype.kind in "biu" or (array.dtype.kind == "f" and np.isfinite(array).all())
    values = array.ravel().tolist()
    return {
        "type": "array",
        "dtype": array.dtype.str if array.dtype.kind == "U" else _get_dtype_name(array.dtype),
        "shape": list(array.shape),
        "value": values if is_plain else encode_value(values),
    }


def _get_dtype_name(dtype: np.dtype) -> str:
    return "T" if dtype.kind == "T" else dtype.name  # "T" is NumPy's code for StringDType.


def decode_value(encoded: Any) -> Any:
    """Return the value that `encode_value` encoded."""
    match encoded:
        case list():
            return [decode_value(item) for item in encoded]
        case {"type": "float", "value": text}:
            return float(text)
        case {"type": "tuple", "value": items}:
            return tuple(decode_value(items))
        case {"type": "dict", "value": pairs}:
            return dict(decode_value(pairs))
        case {"type": "series", "index": index, "value": values}:
            return pd.Series(decode_value(values), decode_value(index))
        case {"type": "categorical", "categories": categories, "ordered": ordered, "value": codes}:
            return pd.Categorical.from_codes(codes, decode_value(categories), ordered)
        case {"type": "array", "dtype": dtype, "shape": shape, "value": values}:
            return np.array(decode_value(values), dtype).reshape(shape)
        case {"type": type_name}:
            raise ValueError(f"Unknown value type {type_name!r}.")
        case dict():
            return {key: decode_value(item) for key, item in encoded.items()}
    return encoded

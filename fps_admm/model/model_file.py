"""The ``model.json`` format. Unlike a pickle, it runs no code when it is read."""

import base64
import hashlib
import json
import os
import shutil
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fps_cvx.messages import InputError

from . import migrations
from .json_values import decode_value, encode_value, to_plain_json
from .result import FitResult
from .state import (
    FORMAT_VERSION,
    deserialize_result,
    deserialize_schema,
    serialize_result,
    serialize_schema,
)

FORMAT_NAME = "fantope model"
CHECKSUM_KEYS = {
    1: ("format_version", "estimator", "parameters", "attributes"),
    2: ("format_version", "estimator", "parameters", "transform_output", "input", "result"),
}


@dataclass(frozen=True, eq=False)
class StoredModel:
    """The contents of a model file.

    Attributes
    ----------
    estimator_name : str
    parameters : dict
        The estimator's constructor arguments.
    result : FitResult
    transform_output : str or None
        The container chosen with ``set_output``.
    metadata : dict
        JSON values of the program that wrote the file. The checksum does not cover them.
    """

    estimator_name: str
    parameters: dict[str, Any]
    result: FitResult
    transform_output: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


def format_model_file(model: StoredModel) -> str:
    """Return the text of a model file."""
    state = serialize_result(model.result, include_dual=False)
    # The correlations are the only dense k x p array, and as decimals they would be twice as long.
    state["correlations"] = base64.b64encode(state["correlations"].astype("<f8").tobytes()).decode()
    method = encode_value(state.pop("method"))
    document = {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "estimator": model.estimator_name,
        "parameters": {name: _encode_parameter(value) for name, value in model.parameters.items()},
        "transform_output": model.transform_output,
        "input": to_plain_json(serialize_schema(model.result.schema)),
        "result": to_plain_json(state) | {"method": method},
        "metadata": model.metadata,
    }
    document["sha256"] = _compute_checksum(document)
    return json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n"


def write_model_file(model: StoredModel, path: str | os.PathLike) -> None:
    """Write a model file atomically, so that a failed write leaves an existing file intact."""
    text, path = format_model_file(model), Path(path)
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_text(text, encoding="utf-8")
        return
    target = path.resolve()
    temporary = target.with_name(f".fantope-{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("x", encoding="utf-8") as stream:
            if target.exists():
                target.open("a").close()  # Raises for a read-only file; a rename would not.
                shutil.copymode(target, temporary)
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def read_model_file(path: str | os.PathLike) -> StoredModel:
    """Return the contents of a model file of any released version."""
    document = _read_document(path)
    try:
        if document["format_version"] == 1:
            return StoredModel(**migrations.migrate_file_v1(document))
        state = dict(document["result"])
        state["correlations"] = np.frombuffer(base64.b64decode(state["correlations"]), "<f8").copy()
        state["method"] = decode_value(state["method"])
        return StoredModel(
            estimator_name=document["estimator"],
            parameters=decode_value(document["parameters"]),
            result=deserialize_result(state, deserialize_schema(document["input"])),
            transform_output=document["transform_output"],
            metadata=document.get("metadata", {}),
        )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not follow the model file schema: {error!r}.") from None


def _read_document(path: str | os.PathLike) -> dict[str, Any]:
    """Return the JSON object of a model file, after checking its format, version and checksum."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is not a model: invalid JSON ({error}).") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise InputError(f"{path} is not a model file that fantope saved, such as model.json.")
    version = document.get("format_version")
    if not isinstance(version, int) or version not in CHECKSUM_KEYS:
        raise InputError(
            f"{path} has format_version={version!r}, but this release reads versions 1 to "
            f"{FORMAT_VERSION}. If it is from a newer release, upgrade fantope."
        )
    if document.get("sha256") != _compute_checksum(document):
        raise InputError(f"{path} is damaged: it has changed since it was saved.")
    return document


def _compute_checksum(document: dict[str, Any]) -> str:
    values = [document.get(key) for key in CHECKSUM_KEYS[document["format_version"]]]
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _encode_parameter(value: object) -> Any:
    """Return a parameter's JSON form; for an object such as a splitter, its ``repr``."""
    try:
        return encode_value(value)
    except TypeError:
        return repr(value)

"""AnnData's .h5ad files, and the directories and .h5 files of 10x Genomics."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from ...data.conversion import check_sparse_structure
from .. import limits
from ..names import convert_to_strings, format_count, format_names, require_names
from ..options import ReadOptions
from ..table import Table
from .arrays import read_matrix_market

MAX_IN_MEMORY_ENTRIES = 30_000_000  # A larger .h5ad matrix stays on disk, to be read by chunks.
_10X_FILE_PATTERNS = r"\.mtx", r"(features|genes)(?!.*barcodes).*\.tsv", r"barcodes.*\.tsv"


def read_10x_directory(paths: list[Path], options: ReadOptions) -> Table:
    """Return the cells and genes in the files that Cell Ranger or STARsolo writes."""
    matches = [[path for path in paths if re.search(p, path.name)] for p in _10X_FILE_PATTERNS]
    if any(len(match) != 1 for match in matches):
        raise ValueError(
            f"Found {format_count(len(paths), 'file')}. A directory or an archive must hold one "
            "table, or one each of 10x's matrix.mtx, features.tsv and barcodes.tsv."
        )
    [matrix_path], [features_path], [barcodes_path] = matches
    features, barcodes = (
        pd.read_table(path, header=None, dtype=str, na_filter=False)
        for path in (features_path, barcodes_path)
    )
    counts = read_matrix_market(matrix_path, options).values
    symbols = features.get(1, features[0])
    return _build_10x_table(counts, symbols, features.get(2), barcodes[0], options)


def read_hdf5(path: Path, options: ReadOptions) -> Table:
    """Return the cells and genes in a 10x .h5 file, or in AnnData under another suffix."""
    import h5py

    with h5py.File(path.resolve(strict=True)) as file:
        if "obs" in file and "var" in file:
            return read_h5ad(path, options)
        # Cell Ranger 2 has a group for each genome, and later versions one called "matrix".
        groups = [node for node in file.values() if isinstance(node, h5py.Group)]
        groups = [group for group in groups if {"barcodes", "indptr"} <= set(group)]
        if len(groups) != 1:
            raise ValueError(
                f"This HDF5 file has the entries {format_names(list(file))}, and not the one "
                "matrix of a 10x file. Export the table as .h5ad, .parquet or CSV."
            )
        [group] = groups

        def read_strings(key: str) -> pd.Series | None:
            return pd.Series(group[key].asstr("utf-8")[:]) if key in group else None

        shape = group["shape"][:].tolist()
        limits.check_shape(shape[0], shape[1], group["data"].size)
        counts = sparse.csc_array(
            (group["data"][:], group["indices"][:], group["indptr"][:]), shape
        )
        check_sparse_structure(counts)
        symbols = read_strings("features/name" if "features" in group else "gene_names")
        feature_types, barcodes = read_strings("features/feature_type"), read_strings("barcodes")
    return _build_10x_table(counts, symbols, feature_types, barcodes, options)


def _build_10x_table(
    counts: Any,
    symbols: pd.Series,
    types: pd.Series | None,
    barcodes: pd.Series,
    options: ReadOptions,
) -> Table:
    """Return the transpose of ``counts``, without the features that are not genes."""
    if counts.shape != (len(symbols), len(barcodes)):
        raise ValueError(
            f"There are {len(symbols):,} features and {len(barcodes):,} barcodes, but the matrix "
            f"has shape {counts.shape}."
        )
    values = sparse.csr_array(counts.T)
    if types is not None and 0 < (is_gene := (types == "Gene Expression").to_numpy()).mean() < 1:
        options.notes.append(f"Left out, as not genes: {format_names(symbols[~is_gene].tolist())}.")
        values, symbols = values[:, is_gene], symbols[is_gene]
    return Table(values, symbols.tolist(), barcodes.tolist(), transposed=True)


def read_h5ad(path: Path, options: ReadOptions) -> Table:
    """Return X or a layer, with ``obs`` as labels."""
    import h5py
    from anndata.io import read_elem, sparse_dataset

    file = h5py.File(path.resolve(strict=True))  # It closes once none of its arrays is in use.
    if "encoding-type" not in file.attrs:
        return _read_legacy_h5ad(path, options)
    keys = {"X": "X", "raw": "raw/X"} | {name: f"layers/{name}" for name in file.get("layers", ())}
    layer = _select_layer([name for name in keys if keys[name] in file], options)
    node = file[keys[layer]]
    is_dense = isinstance(node, h5py.Dataset)
    entry_count = node.size if is_dense else node["data"].size
    is_row_major = is_dense or node.attrs["encoding-type"] == "csr_matrix"
    needs_memory = any([options.transpose, options.missing, options.matrix, options.rows])
    needs_memory |= options.fill_missing is not None
    if entry_count > MAX_IN_MEMORY_ENTRIES and is_row_major and not needs_memory:
        values = node if is_dense else sparse_dataset(node)
    else:
        limits.check_limit(entry_count, limits.MAX_CELLS, "cell count")
        values = read_elem(node)
    var: Any = read_elem(file["raw/var" if layer == "raw" else "var"])
    return _build_annotated_table(values, read_elem(file["obs"]), var.index)


def _read_legacy_h5ad(path: Path, options: ReadOptions) -> Table:
    """Load a file from before anndata 0.8, whose elements do not record their encoding."""
    import anndata

    limits.check_limit(path.stat().st_size, limits.MAX_BYTES)
    with warnings.catch_warnings(action="ignore"):  # About the old format, and repeated names.
        data: Any = anndata.read_h5ad(path)
    layers = {"X": data.X, "raw": getattr(data.raw, "X", None)} | dict(data.layers)
    names = [name for name, values in layers.items() if name and values is not None]
    layer = _select_layer(names, options)
    variables = (data.raw if layer == "raw" else data).var_names
    return _build_annotated_table(layers[layer], data.obs, variables)


def _select_layer(names: list[str], options: ReadOptions) -> str:
    require_names([options.layer or "X"], names, "layer")
    if names[1:] and not options.layer:
        options.notes.append(f"Read X; --layer chooses {format_names(names[1:])}.")
    return options.layer or "X"


def _build_annotated_table(values: Any, obs: pd.DataFrame, variables: pd.Index) -> Table:
    labels = {str(name): convert_to_strings(column) for name, column in obs.items()}
    table = Table(values, convert_to_strings(variables), convert_to_strings(obs.index), labels)
    return replace(table, categorical=frozenset(map(str, obs.select_dtypes("category"))))

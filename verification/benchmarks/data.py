"""Time the work around a solve, and sparse PCA of a large .h5ad file beside scanpy's PCA."""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import fps_admm

from ..output import format_columns
from .timing import measure_peak_megabytes, run_in_subprocess, time_call

GENE_COUNT, DENSITY, COMPONENT_COUNT, MARKER_COUNT = 2000, 0.05, 10, 30
CHUNK_SIZE = 10_000  # Cells that are drawn and written at a time.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of ``data``."""
    parser.add_argument("--cells", type=int, default=1_000_000, help="rows of the .h5ad file")
    parser.add_argument("--only", choices=("file", "memory"), help="run one of the two tables")


def run_command(args: argparse.Namespace) -> int:
    """Print the tables."""
    if args.cells < 100:
        raise ValueError(f"--cells must be at least 100, got {args.cells}.")
    if args.only != "memory":
        print(*format_columns(list(_measure_file_tasks(args.cells)), right=(1, 2, 3)), "", sep="\n")
    if args.only != "file":
        print(*format_columns(list(_measure_memory_tasks()), right=(1, 2, 3, 4)), sep="\n")
    return 0


def make_log_counts(rng: np.random.Generator, n: int, genes: int = GENE_COUNT) -> sparse.csr_matrix:
    """Return log counts. Each cell type but one has marker genes, which are mostly non-zero."""
    X = rng.random((n, genes), np.float32) < DENSITY - MARKER_COUNT / 2 / genes
    cell_types = rng.integers(COMPONENT_COUNT + 1, size=(n, 1))
    is_marker = cell_types == np.arange(COMPONENT_COUNT * MARKER_COUNT) // MARKER_COUNT
    X[:, : is_marker.shape[1]] |= is_marker & (rng.random(is_marker.shape, np.float32) < 0.6)
    counts = sparse.csr_matrix(X, dtype=np.float32)
    counts.data = np.log1p(rng.geometric(0.4, counts.nnz), dtype=np.float32)
    return counts


def _measure_file_tasks(n: int) -> Iterator[list[str]]:
    yield [
        f"{n:,} cells x {GENE_COUNT:,} genes",
        "seconds",
        "peak MB",
        f"share in {COMPONENT_COUNT} components",
    ]
    tasks: dict[str, Callable] = {
        f"tl.sparse_pca, backed, n_comps={COMPONENT_COUNT}": _run_sparse_pca
    }
    if find_spec("scanpy"):
        # Its time depends on ARPACK's iteration count, which is least at the true rank.
        for count in (50, COMPONENT_COUNT):
            tasks[f"scanpy: read_h5ad and pca, n_comps={count}"] = partial(_run_scanpy_pca, count)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "cells.h5ad"
        run_in_subprocess(_write_h5ad, path, n)
        for name, task in tasks.items():
            seconds, megabytes, variance = run_in_subprocess(task, path)
            yield [name, f"{seconds:.1f}", f"{megabytes:,.0f}", f"{variance:.4f}"]


def _write_h5ad(path: Path, n: int) -> None:
    import anndata

    rng = np.random.default_rng(0)
    parts = [make_log_counts(rng, min(CHUNK_SIZE, n - start)) for start in range(0, n, CHUNK_SIZE)]
    anndata.AnnData(sparse.vstack(parts, format="csr")).write_h5ad(path)


def _run_sparse_pca(path: Path) -> tuple[float, float, float]:
    import anndata

    sparse_pca, start_time = fps_admm.tl.sparse_pca, time.perf_counter()
    adata = anndata.read_h5ad(path, backed="r")
    sparse_pca(adata, COMPONENT_COUNT, n_nonzero=MARKER_COUNT)
    return *_get_resource_usage(start_time), adata.uns["spca"]["adjusted_variance_ratio"].sum()


def _run_scanpy_pca(count: int, path: Path) -> tuple[float, float, float]:
    import anndata
    import scanpy

    start_time = time.perf_counter()
    adata = anndata.read_h5ad(path)
    scanpy.pp.pca(adata, n_comps=count)
    return *_get_resource_usage(start_time), adata.uns["pca"]["variance_ratio"][
        :COMPONENT_COUNT
    ].sum()


def _get_resource_usage(start_time: float) -> tuple[float, float]:
    """Return the seconds since ``start_time``, and this process's peak resident megabytes."""
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return time.perf_counter() - start_time, peak / 1e6


def _iter_datasets() -> Iterator[tuple[str, Any]]:
    rng = np.random.default_rng(0)
    for n, p in [(200, 50_000), (200, 500_000), (100_000, 200), (20_000, 2000)]:
        yield f"{n:,} x {p:,}", rng.standard_normal((n, p), np.float32)
    genotypes = rng.binomial(2, 0.3, (1000, 15_000)).astype(float)
    genotypes[rng.random(genotypes.shape) < 0.01] = np.nan
    yield "1,000 x 15,000, 1% missing", genotypes
    for parts in (1, 10):
        counts = sparse.vstack(
            [make_log_counts(rng, 4000, 17_000) for _ in range(parts)], format="csr"
        )
        yield f"{counts.shape[0]:,} x 17,000, sparse", counts


def _measure_memory_tasks() -> Iterator[list[str]]:
    from fps_admm.covariance.kinds import estimate_covariance
    from fps_admm.data.dataset import Dataset

    yield ["seconds", "one copy", "rows to S", "with 10 batches", "peak MB"]
    for name, X in _iter_datasets():
        batches = np.eye(10)[np.arange(X.shape[0]) % 10]
        plain, adjusted = (
            partial(estimate_covariance, Dataset(X, covariates), "pearson", False)
            for covariates in (None, batches)
        )
        calls = [partial(X.astype, float), plain, adjusted]
        seconds = [f"{time_call(call)[0]:.3f}" for call in calls]
        yield [name, *seconds, f"{measure_peak_megabytes(plain):,.0f}"]

"""Eigen's sparse matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._source import damaged


class SparseMatrix:
    """An `Eigen::SparseMatrix`. Its conversions are copies."""

    def __init__(self, is_row_major: bool, outer: int, inner: int, *arrays: NDArray[Any]) -> None:
        self._is_row_major, self._outer, self._inner = is_row_major, outer, inner
        self._starts, self._lengths, self._indices, self._values = arrays

    @property
    def shape(self) -> tuple[int, int]:
        return (self._outer, self._inner) if self._is_row_major else (self._inner, self._outer)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._values.dtype

    @property
    def nnz(self) -> int:
        """How many entries it stores."""
        return int(self._counts().sum())

    def _counts(self) -> NDArray[Any]:
        """Of each row or column. SciPy would crash on what this refuses."""
        starts = self._starts.astype(np.int64)
        rooms = np.diff(starts)
        counts = self._lengths.astype(np.int64) if self._lengths.size else rooms
        if not (
            starts.size == self._outer + 1 == counts.size + 1
            and self._inner < 1 << 63
            and 0 <= starts.min() <= starts.max() <= min(self._indices.size, self._values.size)
            and np.all((counts >= 0) & (counts <= rooms))
        ):
            raise damaged("a sparse matrix has indexes out of range, or was not finalized")
        return counts

    def _compressed(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Its values, their indexes and the starts, without Eigen's spare room."""
        counts = self._counts()
        starts = np.concatenate(([0], np.cumsum(counts)))
        shifts = self._starts[:-1].astype(np.int64) - starts[:-1]
        entries = np.arange(starts[-1]) + np.repeat(shifts, counts)
        indices = self._indices[entries].astype(np.int64)
        if np.any((indices < 0) | (indices >= self._inner)):
            raise damaged("a sparse matrix has indexes out of range")
        return self._values[entries], indices, starts

    def triplets(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """The rows, the columns and the values of its entries."""
        values, inner, starts = self._compressed()
        outer = np.repeat(np.arange(self._outer), np.diff(starts))
        return (outer, inner, values) if self._is_row_major else (inner, outer, values)

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csc_matrix`, or a `csr_matrix` if it is row-major."""
        from scipy import sparse  # type: ignore[import-untyped]

        kind = sparse.csr_matrix if self._is_row_major else sparse.csc_matrix
        return kind(self._compressed(), shape=self.shape)

    def toarray(self) -> NDArray[Any]:
        rows, columns, values = self.triplets()
        dense = np.zeros(self.shape, self.dtype)
        dense[rows, columns] = values
        return dense

    def __repr__(self) -> str:
        return f"<{self.shape[0]}x{self.shape[1]} sparse {self.dtype.name}>"

"""The kernels, as numba functions on NumPy arrays. Nothing here checks bounds."""

from typing import Any

import numpy as np

from saim2_jax.core.native.simd import FEW_LANES, LANES, add_scaled, load, prefetch, store, zeros
from saim2_jax.core.native.target import kernel

_kernel = kernel(fastmath={"contract"})
_BLOCK = 4 * LANES
_AHEAD = 20  # A product prefetches a row this many entries before it needs it.
# X in CSR form (starts, columns, values), and the rows chosen from it.
Csr = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
Places = tuple[int, int, int, int]  # Where a block's four vectors start within a row.


@_kernel
def multiply(csr: Csr, dense: np.ndarray, out: np.ndarray, transposed: bool) -> None:
    """out = X[rows] @ dense, or X[rows].T @ dense, in blocks of at most four vectors' columns.

    Args:
        csr: X `[N, d]` and the `n` chosen rows.
        dense: `[d, p]`, or `[n, p]` if transposed.
        out: `[n, p]`, or `[d, p]` if transposed. It is overwritten.
        transposed: Which of the two products to take.
    """
    width = out.shape[1]
    if transposed or width < LANES:
        out.reshape(-1)[:] = 0
    if width < LANES:
        _add_narrow_product(csr, dense, out, transposed)
        return
    blocks = (width + _BLOCK - 1) // _BLOCK
    for block in range(blocks):
        first, stop = block * width // blocks, (block + 1) * width // blocks
        # The vectors overlap if the block is short. A short last one crosses fewer cache lines.
        a, b, c = first, min(first + LANES, stop - LANES), min(first + 2 * LANES, stop - LANES)
        if stop - FEW_LANES <= c + LANES:
            _block(csr, dense, out, transposed, (a, b, c, stop - FEW_LANES), zeros(FEW_LANES))
        else:
            _block(csr, dense, out, transposed, (a, b, c, stop - LANES), zeros(LANES))


@_kernel
def _add_narrow_product(csr: Csr, dense: np.ndarray, out: np.ndarray, transposed: bool) -> None:
    """For rows that are shorter than a vector."""
    starts, columns, values, rows = csr
    for i in range(len(rows)):
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            column = np.int64(columns[entry])
            to, of = (column, i) if transposed else (i, column)
            for unit in range(out.shape[1]):
                out[to, unit] += values[entry] * dense[of, unit]


@_kernel
def _block(
    csr: Csr, dense: np.ndarray, out: np.ndarray, transposed: bool, places: Places, last: Any
) -> None:
    """One block of columns. `last` is a vector of zeros, whose type gives the fourth's width."""
    if transposed:
        _add_transposed_product(csr, dense, out, places, last)
    else:
        _product(csr, dense, out, places, last)


@_kernel
def _product(csr: Csr, dense: np.ndarray, out: np.ndarray, places: Places, last: Any) -> None:
    """The plain product of one block. A row's sums stay in registers."""
    (starts, columns, values, rows), (a, b, c, d), width = csr, places, out.shape[1]
    full, final = zeros(LANES), len(columns) - 1
    for i in range(len(rows)):
        sum_a, sum_b, sum_c, sum_d = full, full, full, last
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            prefetch(dense, np.int64(columns[np.uint32(min(entry + _AHEAD, final))]) * width + a)
            value, row = values[entry], np.int64(columns[entry]) * width
            sum_a = add_scaled(sum_a, value, load(dense, row + a, full))
            sum_b = add_scaled(sum_b, value, load(dense, row + b, full))
            sum_c = add_scaled(sum_c, value, load(dense, row + c, full))
            sum_d = add_scaled(sum_d, value, load(dense, row + d, last))
        store(out, i * width + a, sum_a)
        store(out, i * width + b, sum_b)
        store(out, i * width + c, sum_c)
        store(out, i * width + d, sum_d)


@_kernel
def _add_transposed_product(
    csr: Csr, dense: np.ndarray, out: np.ndarray, places: Places, last: Any
) -> None:
    """The transposed product of one block. A row of `dense` stays in registers."""
    (starts, columns, values, rows), (a, b, c, d), width = csr, places, out.shape[1]
    full, final = zeros(LANES), len(columns) - 1
    for i in range(len(rows)):
        term_a, term_b = load(dense, i * width + a, full), load(dense, i * width + b, full)
        term_c, term_d = load(dense, i * width + c, full), load(dense, i * width + d, last)
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            prefetch(out, np.int64(columns[np.uint32(min(entry + _AHEAD, final))]) * width + a)
            value, row = values[entry], np.int64(columns[entry]) * width
            # All loads come before any store, so that overlapping lanes are added to once.
            sum_a = add_scaled(load(out, row + a, full), value, term_a)
            sum_b = add_scaled(load(out, row + b, full), value, term_b)
            sum_c = add_scaled(load(out, row + c, full), value, term_c)
            sum_d = add_scaled(load(out, row + d, last), value, term_d)
            store(out, row + a, sum_a)
            store(out, row + b, sum_b)
            store(out, row + c, sum_c)
            store(out, row + d, sum_d)


@_kernel
def adam(
    weights: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    gradient: np.ndarray,
    decay: float,
    constants: np.ndarray,
) -> None:
    """One step of Adam with an L2 penalty, in place.

    Args:
        weights: `[n]`.
        mean: `[n]`, the first moment.
        square: `[n]`, the second moment.
        gradient: `[n]`, without the penalty's.
        decay: The penalty adds this multiple of the weights to the gradient.
        constants: β₁, 1 - β₁, β₂, 1 - β₂, the rate over 1 - β₁ᵗ, 1 / (1 - β₂ᵗ), and ε.
    """
    b1, rest1, b2, rest2, rate, unbias, epsilon = constants
    for i in range(len(weights)):
        slope = gradient[i] + decay * weights[i]
        new_mean = b1 * mean[i] + rest1 * slope
        new_square = b2 * square[i] + rest2 * (slope * slope)
        weights[i] -= rate * new_mean / (np.sqrt(new_square * unbias) + epsilon)
        mean[i], square[i] = new_mean, new_square


@_kernel
def rank(keys: np.ndarray, ranks: np.ndarray, ties: np.ndarray) -> None:
    """Finds each key's place in sorted order, by counting the smaller keys. Ties keep their order.

    Args:
        keys: `[n]`.
        ranks: `[n]`, overwritten with the places.
        ties: `[n]`, scratch space.
    """
    ranks[:] = 0
    ties[:] = 0
    for j in range(0, len(keys) - 3, 4):  # Four keys a pass, for a quarter of the stores.
        a, b, c, d = keys[j], keys[j + 1], keys[j + 2], keys[j + 3]
        for i in range(len(keys)):
            ranks[i] += (a < keys[i]) + (b < keys[i]) + (c < keys[i]) + (d < keys[i])
    for j in range(len(keys) - len(keys) % 4, len(keys)):
        for i in range(len(keys)):
            ranks[i] += keys[j] < keys[i]
    for i in range(len(keys)):
        smaller = ranks[i]
        ranks[i] += ties[smaller]
        ties[smaller] += 1


_ROTATIONS = np.array([[13, 15, 26, 6], [17, 29, 16, 24]], np.uint32)
_PARITY = np.uint32(0x1BD11BDA)


@_kernel
def threefry(key: np.ndarray, counters: np.ndarray, out: np.ndarray) -> None:
    """Threefry-2x32-20 (Salmon et al. 2011) of the pairs of words (0, counter).

    Args:
        key: `[2]`.
        counters: `[n]`.
        out: `[2, n]`, overwritten with the hashes.
    """
    schedule, x, y = (key[0], key[1], np.uint32(key[0] ^ key[1] ^ _PARITY)), out[0], out[1]
    for i in range(len(counters)):
        first, second = key[0], np.uint32(counters[i] + key[1])
        for injection in range(1, 6):
            for turn in range(4):
                bits = _ROTATIONS[(injection - 1) % 2, turn]
                first = np.uint32(first + second)
                second = np.uint32((second << bits | second >> np.uint32(32 - bits)) ^ first)
            first = np.uint32(first + schedule[injection % 3])
            second = np.uint32(second + schedule[(injection + 1) % 3] + np.uint32(injection))
        x[i], y[i] = first, second

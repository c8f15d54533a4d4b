"""Grows boosted trees for two classes by LightGBM's rules, compiled, and writes them in its format.

A book needs thousands of fits, and this takes well under half of LightGBM's time. Given the same
bins, both grow the same trees. Bins come from all the training rows, so no seed is involved.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from heldout.methods.lanes import add_pair

# Features are counted this many at a time, in a loop that the compiler unrolls.
_BLOCK = 8
# Known values fall in bins 0 to 62.
_MISSING = 63
# LightGBM's min_data_in_leaf and min_sum_hessian_in_leaf.
_LEAST_ROWS, _LEAST_HESSIAN = 20, 1e-3
# A split must win by more than rounding error, or ties would fall differently on other machines.
_CLEARLY = 1 + 1e-9
# A gradient and its hessian travel as one complex number: the real and the imaginary part.
Pairs = NDArray[np.complex128]

_compiled = njit(cache=True, nogil=True, error_model="numpy")


def grow_trees(
    x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any], depth: int, trees: int, rate: float
) -> str:
    """A LightGBM model, as text."""
    columns = np.ascontiguousarray(x.T, np.float32)
    edges = np.array([_edges(column) for column in np.sort(columns)])
    bins = _binned(columns, edges)
    has_missing = bins.max(axis=1) == _MISSING
    y, weights = y.astype(float), weights.astype(float)
    share = np.clip((y * weights).sum() / weights.sum(), 1e-15, 1 - 1e-15)
    odds = np.full(len(y), share / (1 - share))
    rows = np.zeros((len(y), len(bins) + -len(bins) % _BLOCK), np.uint8)
    rows[:, : len(bins)] = bins.T
    lines = [
        "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0",
        f"max_feature_idx={len(columns) - 1}\nobjective=binary sigmoid:1",
        "feature_names=" + " ".join(f"Column_{n}" for n in range(len(columns))),
        "feature_infos=" + " ".join(["none"] * len(columns)),
    ]
    for tree in range(trees):
        splits, leaves = _grow_tree(bins, rows, y, weights, odds, depth, float(rate))
        feature, last_left, missing_left, left, right = splits.T
        fields = {
            "split_feature": feature,
            "threshold": edges[feature, last_left],
            # 8 says that NaN is missing, and 2 that it goes left. Without 8, it counts as zero.
            "decision_type": np.where(has_missing[feature], 8 + 2 * missing_left, 2),
            "left_child": left,
            "right_child": right,
            "leaf_value": leaves + (0 if tree else math.log(share / (1 - share))),
        }
        lines.append(f"\nTree={tree}\nnum_leaves={len(leaves)}\nnum_cat=0")
        lines += [f"{name}={' '.join(map(str, v.tolist()))}" for name, v in fields.items()]
    return "\n".join([*lines, "\nend of trees\n"])


@_compiled
def _edges(ordered: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each bin's upper edge, for sorted values. Bins hold about as many rows as each other."""
    edges = np.full(_MISSING, np.finfo(np.float32).max, np.float32)
    known = distinct = 0
    while known < len(ordered) and ordered[known] < np.inf:
        distinct += known == 0 or ordered[known] > ordered[known - 1]
        known += 1
    used = start = 0
    for i in range(1, known):
        if ordered[i] > ordered[i - 1]:
            # `distinct` counts the values from this one up.
            distinct, left = distinct - 1, _MISSING - used
            if distinct < left or (i - start) * left >= known - start:
                edges[used] = max(ordered[i - 1] / 2 + ordered[i] / 2, -edges[-1])
                used, start = used + 1, i
    return edges


@_compiled
def _binned(columns: NDArray[np.float32], edges: NDArray[np.float32]) -> NDArray[np.uint8]:
    bins = np.empty(columns.shape, np.uint8)
    for feature in range(len(columns)):
        for i in range(columns.shape[1]):
            value, low = columns[feature, i], 0
            for step in (32, 16, 8, 4, 2, 1):
                low += step * (value > edges[feature, low + step - 1])
            bins[feature, i] = _MISSING if math.isnan(value) else min(low, _MISSING - 1)
    return bins


@_compiled
def _fill(histogram: Pairs, rows: NDArray[np.uint8], members: NDArray[Any], pairs: Pairs) -> None:
    histogram[:] = 0
    cells = histogram.reshape(1, -1)
    for row in members:
        pair = pairs[row]
        for first in range(0, rows.shape[1], _BLOCK):
            for offset in range(_BLOCK):
                feature = first + offset
                add_pair(cells, 0, feature * (_MISSING + 1) + rows[row, np.uint64(feature)], pair)


@_compiled
def _best_split(histogram: Pairs, total: complex, size: int) -> tuple[int, int, int, complex]:
    """The feature (-1 for none), its last bin on the left, if missing goes left, the left's sum."""
    best, found = total.real**2 / total.imag * _CLEARLY + 1e-15, (-1, 0, 0, 0j)
    for feature in range(len(histogram)):
        for missing_left in range(1, -1 if histogram[feature, _MISSING].imag else 0, -1):
            right, count = 0j, 0
            for first_right in range(_MISSING - missing_left, 0, -1):
                right += histogram[feature, first_right]
                # As in LightGBM, a bin's rows are estimated from its hessian.
                count += int(histogram[feature, first_right].imag * (size / total.imag) + 0.5)
                left = total - right
                if count < _LEAST_ROWS or right.imag < _LEAST_HESSIAN:
                    continue
                if size - count < _LEAST_ROWS or left.imag < _LEAST_HESSIAN:
                    break
                gain = left.real**2 / left.imag + right.real**2 / right.imag
                if gain > best:
                    best, found = gain * _CLEARLY, (feature, first_right - 1, missing_left, left)
    return found


@_compiled
def _partition(
    members: NDArray[Any], bins: NDArray[np.uint8], last_left: int, missing_left: int
) -> int:
    """Move the rows that go left to the front, and count them. It has no branch to mispredict."""
    right, lefts, rights = np.empty_like(members), np.uint64(0), np.uint64(0)
    missing = _MISSING if missing_left else -1
    for row in members:
        goes_left = (bins[row] <= last_left) | (bins[row] == missing)
        members[lefts] = right[rights] = row
        lefts, rights = lefts + np.uint64(goes_left), rights + np.uint64(not goes_left)
    for i in range(rights):
        members[lefts + np.uint64(i)] = right[i]
    return int(np.int64(lefts))


@_compiled
def _grow_tree(
    bins: NDArray[np.uint8],  # (features, rows)
    rows: NDArray[np.uint8],  # the same, transposed and padded to whole blocks
    y: NDArray[np.float64],
    weights: NDArray[np.float64],
    odds: NDArray[np.float64],  # each row's so far, which this tree updates
    depth: int,
    rate: float,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Splits as (feature, last bin on the left, missing goes left, left, right), and leaves."""
    pairs, order = np.empty(len(y), np.complex128), np.empty(len(y), np.uint32)
    for i in range(len(y)):
        chance = odds[i] / (1 + odds[i])
        pairs[i] = complex((chance - y[i]) * weights[i], chance * (1 - chance) * weights[i])
        order[i] = i
    most = min(2 ** min(depth, 30), len(y) + 1)
    splits, leaves, split_count, leaf_count = np.empty((most, 5), np.int64), np.empty(most), 0, 0
    # A waiting node's histogram has the same place as the node.
    histograms = np.empty((depth + 1, rows.shape[1], _MISSING + 1), np.complex128)
    _fill(histograms[0], rows, order, pairs)
    waiting = [(0, len(y), histograms[0, 0].sum(), 0, -1, 0)]
    while waiting:
        start, stop, total, level, parent, side = waiting.pop()
        place, members = len(waiting), order[start:stop]
        feature, last_left, missing_left, left = -1, 0, 0, 0j
        if level < depth and len(members) >= 2 * _LEAST_ROWS and total.imag > _LEAST_HESSIAN:
            feature, last_left, missing_left, left = _best_split(
                histograms[place, : len(bins)], total, len(members)
            )
        if parent >= 0:
            splits[parent, side] = split_count if feature >= 0 else ~leaf_count
        if feature < 0:
            leaves[leaf_count] = value = -rate * total.real / total.imag if level else 0.0
            leaf_count += 1
            # Multiplying odds spares an exponential for each row. The bounds keep them finite.
            factor = math.exp(min(value, 300))
            for row in members:
                odds[row] = min(max(odds[row] * factor, 1e-150), 1e150)
            continue
        splits[split_count, :3] = feature, last_left, missing_left
        middle = start + _partition(members, bins[feature], last_left, missing_left)
        larger = start, middle, left, level + 1, split_count, 3
        smaller = middle, stop, total - left, level + 1, split_count, 4
        if middle - start < stop - middle:
            larger, smaller = smaller, larger
        if level + 1 < depth:
            _fill(histograms[place + 1], rows, order[smaller[0] : smaller[1]], pairs)
            for f in range(len(bins)):
                for b in range(_MISSING + 1):
                    histograms[place, f, b] -= histograms[place + 1, f, b]
        waiting.append(larger)
        waiting.append(smaller)
        split_count += 1
    return splits[:split_count], leaves[:leaf_count]

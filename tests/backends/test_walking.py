import numpy as np
import pytest

from xailogic.kernel import extension, walking


@pytest.mark.parametrize("kernel", [extension, walking], ids=["compiled", "source"])
@pytest.mark.parametrize("count", [2, 16, 17, 33, 500])
def test_a_parity_counts_the_cuts_strictly_below_a_value(kernel, count):
    cuts, values = np.arange(count, dtype=float), np.append(np.arange(-1, count + 1, 0.5), np.nan)
    table = np.column_stack([values, np.zeros_like(values)]).ravel()
    # The condition's cuts come after three of another's.
    read, starts, all_cuts = np.array([0]), np.array([3, 3 + count]), np.append([7, 8, 9], cuts)
    kernel.add_parities(table.data, len(values), 2, 1, read.data, starts.data, all_cuts.data)
    assert table[1:-1:2].tolist() == [(cuts < value).sum() % 2 for value in values[:-1]]
    assert np.isnan(table[-1])

"""One question about many rows: in parallel, in order, saved as they finish, and resumable.

`run.py` answers the rows, through the workers of `jobs.py` or the Dask cluster of `cluster.py`, and
writes them to the file of `journal.py`. `collected.py` holds the results, and `summary.py` counts
the features in them.
"""

from xailogic.batch.collected import Batch, data_frame
from xailogic.batch.run import Run, explain_many, records_of

__all__ = ["Batch", "Run", "data_frame", "explain_many", "records_of"]

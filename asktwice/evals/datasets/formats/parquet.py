"""Parquet files."""

from collections.abc import Mapping
from pathlib import Path

from asktwice.errors import InputError
from asktwice.evals.datasets.formats.table import Table, check_columns, check_rows, check_size, record_row


def read_parquet(path: Path, named: Mapping[str, str], limit: int | None) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if not limit:
                check_rows(file.metadata.num_rows)
            check_size(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
            table = file.read()
    except pyarrow.ArrowException as error:
        raise InputError(f"It is not a readable Parquet file ({error}).") from error
    check_columns(table.column_names)
    records = (record for batch in table.to_batches(10_000) for record in batch.to_pylist())
    return Table(table.column_names, (record_row(number, record, "") for number, record in enumerate(records, 1)))

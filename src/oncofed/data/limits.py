"""How large an input may be. Each limit is checked before the memory it guards is taken."""

from oncofed.errors import InputError

SIDE = 250_000
"""Samples, and features, of a matrix; columns of any table."""
VALUES = 4_000_000_000
"""Values of a matrix."""
REPORT_ROWS = 500_000_000
"""Rows of a search engine's long report."""
REPORT_RUNS = 20_000
"""Runs of such a report: MaxLFQ compares every pair."""
TEXT_CELLS = 200_000_000
"""Cells of a sheet, and of anything in a workbook."""
FILE_BYTES = 200 * 10**9
WHOLE_FILE_BYTES = 4 * 10**9
"""A workbook or an R file once expanded, since neither can be read in parts."""
LINE_BYTES = 32 * 10**6
EXPANSION = 200
"""How many times its size a compressed file may expand to. Real tables stay under 50."""
FREE_BYTES = 100 * 10**6
"""Up to this size a file may expand by any factor."""


def check(where: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"{where} has more than {limit:,} {what}, the most that oncofed reads. "
            "Check that it is the right file, and split or filter it."
        )


def check_shape(where: str, rows: int, columns: int, max_rows: int = SIDE) -> None:
    check(where, rows, max_rows, "rows")
    check(where, columns, SIDE, "columns")
    check(where, rows * columns, VALUES, "values")


def check_expansion(where: str, packed: int, expanded: int, limit: int) -> None:
    check(where, expanded, limit, "bytes")
    if expanded > max(FREE_BYTES, EXPANSION * packed):
        raise InputError(
            f"{where} expands to more than {EXPANSION} times its size, the limit for a compressed "
            "file. If it is the right file, decompress it or save it as CSV first."
        )

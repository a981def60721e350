"""The limits on input size."""

from gibbscal.exceptions import InputError

MAX_FILE_BYTES = 2_000_000_000  # decompressed; Arrow addresses text with 32 bits
MAX_SPOTS = 10_000_000
MAX_ARRAYS = 10_000
MAX_COLUMNS = 100_000
MAX_VALUES = 2_000_000_000  # spots times arrays
MAX_CELLS = 50_000_000  # of a workbook, and of the padding that completes short rows
# Tables of measurements compress 3- to 20-fold. The ratio is checked only above this size.
MAX_COMPRESSION_RATIO = 200
MIN_BYTES_FOR_RATIO_CHECK = 32_000_000


def check_limit(name: str, count: int, limit: int, unit: str) -> None:
    """Raise InputError if `count` exceeds `limit`."""
    if count > limit:
        raise InputError(f"{name} has more than {limit:,} {unit}, which is the limit.")


def check_decompressed_size(name: str, size: int, compressed_size: int) -> None:
    """Raise InputError if `size` or the compression ratio exceeds its limit."""
    check_limit(name, size, MAX_FILE_BYTES, "bytes when decompressed")
    if size > max(MIN_BYTES_FOR_RATIO_CHECK, MAX_COMPRESSION_RATIO * compressed_size):
        raise InputError(
            f"{name} decompresses to more than {MAX_COMPRESSION_RATIO} times its size, which is "
            "the limit."
        )


def check_study_size(name: str, array_count: int, spot_count: int) -> None:
    """Raise InputError if a study of this shape exceeds a limit."""
    check_limit(name, array_count, MAX_ARRAYS, "arrays")
    check_limit(name, spot_count, MAX_SPOTS, "rows")
    check_limit(name, array_count * spot_count, MAX_VALUES, "measurements")

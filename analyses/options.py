"""Command-line options that several commands share. Nothing heavy is imported here."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from priorlens.analyses.result import Result


def add_input(parser: argparse.ArgumentParser, name: str, columns: str) -> None:
    """Add the main table, as a list of paths, and ``--columns``."""
    parser.add_argument(
        name,
        nargs="+",
        metavar=name.upper(),
        help=f"CSV, TSV, Excel or Parquet files, or a folder of them, with columns {columns}",
    )
    parser.add_argument(
        "--columns",
        help="the leading columns of a file without a header (participant,trial,...), or your "
        "headers for our names (participant=subject,...)",
    )


def add_out(parser: argparse.ArgumentParser) -> None:
    """Add ``--out``. The folder is checked before the command runs."""
    command = parser.prog.split()[1]
    parser.add_argument(
        "--out", default=f"results/{command}", metavar="DIR", help="default: %(default)s"
    )


def add_seed(parser: argparse.ArgumentParser) -> None:
    """Add ``--seed``."""
    parser.add_argument("--seed", type=seed, default=0, help="default: %(default)s")


def add_sampling(parser: argparse.ArgumentParser) -> None:
    """Add ``--draws``, ``--chains`` and ``--seed``."""
    parser.add_argument("--draws", type=int, default=1000, help="per chain; default: %(default)s")
    parser.add_argument("--chains", type=int, default=4, help="default: %(default)s")
    add_seed(parser)


def seed(text: str) -> int:
    """A whole number that NumPy accepts and netCDF can store."""
    if not 0 <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def given(args: argparse.Namespace) -> dict[str, Any]:
    """The options to pass on to the command's Python function."""
    return {name: value for name, value in vars(args).items() if name not in ("command", "out")}


def finish(result: "Result", out: str) -> None:
    """Save a result and print its findings."""
    result.save(out)
    print(f"{result}\nWrote {out}/report.html")

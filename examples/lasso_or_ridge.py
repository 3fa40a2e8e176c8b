"""Does the lasso or ridge predict better on your CSV, and would other folds say the same?

    python examples/lasso_or_ridge.py pollution.csv --target mort

Every other column is a feature, standardised within each fold. The least 10-fold error of each
method is found again for many shuffles of the folds, since one shuffle can favour either.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from matplotlib import pyplot

import jaxreg as jr
from jaxreg import plot

METHODS = {"lasso": 1.0, "ridge": 0.0}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("csv", type=Path, help="a header row of names, then rows of numbers")
    parser.add_argument("--target", help="the column to predict (default: the last)")
    parser.add_argument("--drop", nargs="+", default=[], metavar="COLUMN", help="columns to ignore")
    parser.add_argument("--seeds", type=int, default=30, help="shuffles to try (default: 30)")
    parser.add_argument("--picture", type=Path, default=Path("lasso_or_ridge.png"))
    form = parser.add_argument_group("how the file is written")
    form.add_argument(
        "--sep", help=r"between columns, such as ';' or '\t' (default: as in the header)"
    )
    form.add_argument("--decimal", default=".", help="the decimal mark, such as ','")
    form.add_argument("--thousands", help="the mark between thousands, if there is one")
    form.add_argument("--encoding", default="utf-8", help="such as cp1252 or utf-16")
    form.add_argument("--skip", type=int, default=0, help="lines above the header")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    return arguments


def read_table(arguments: argparse.Namespace) -> pd.DataFrame:
    try:
        table = pd.read_csv(
            arguments.csv,
            sep=arguments.sep and arguments.sep.replace(r"\t", "\t"),
            engine="python",  # The one that can tell the separator from the header.
            decimal=arguments.decimal,
            thousands=arguments.thousands,
            encoding=arguments.encoding,
            skiprows=arguments.skip,
            skipinitialspace=True,
        )
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{error}. Give the file's --encoding.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(f"{str(error).strip()}. Check --sep and --skip.") from error
    if not isinstance(table.index, pd.RangeIndex):
        raise ValueError("the rows have more fields than the header. Check --sep and --skip.")
    # Spreadsheets save the empty rows and columns around a table.
    margin = table.columns.str.startswith("Unnamed: ") & table.isna().all()
    return table.loc[:, ~margin].dropna(how="all").rename(columns=str.strip)


def split_table(
    table: pd.DataFrame, target: str | None, drop: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the response, or an error that says what is wrong with the table."""
    if not len(table):
        raise ValueError("it has no rows below the header.")
    if table.shape[1] < 2:
        raise ValueError("it needs at least two columns. Check --sep and --skip.")
    for name in [*drop, *([target] if target else [])]:
        if name not in table:
            raise ValueError(f"there is no column {name!r}; there are {', '.join(table)}.")
    table = table.drop(columns=[name for name in drop if name != target])
    if pd.to_numeric(table.columns, errors="coerce").notna().all():
        raise ValueError("the first row holds numbers, not names. Add a header row.")
    for name, column in table.items():
        if name.startswith("Unnamed: "):
            raise ValueError(f"a column has no name. Check --skip, or use --drop {name!r}.")
        if column.isna().any():
            row = column.isna().idxmax()
            raise ValueError(f"column {name!r} has no value in data row {row + 1}.")
        if not pd.api.types.is_numeric_dtype(column):
            row = pd.to_numeric(column, errors="coerce").isna().idxmax()
            raise ValueError(
                f"column {name!r} has {column[row]!r} in data row {row + 1}, which is not a number."
                " Check --decimal, --thousands and --skip, or --drop the column."
            )
    target = target or table.columns[-1]
    return table.drop(columns=target), table[target]


def compare(X: pd.DataFrame, y: pd.Series, seeds: int) -> dict[str, list[jr.CrossValidation]]:
    """Each method's cross-validation for each seed. A seed gives both the same folds."""
    return {
        name: [
            jr.cross_validate(X, y, l1_ratio=ratio, standardize=True, folds=10, seed=seed)
            for seed in range(seeds)
        ]
        for name, ratio in METHODS.items()
    }


def report(least: pd.DataFrame) -> None:
    print(f"Least 10-fold mean squared error, over {len(least)} shuffles of the folds:")
    print(least.agg(["min", "median", "max"]).T.to_string(float_format="{:.5g}".format))
    print(f"The lasso is lower in {(least.lasso < least.ridge).sum()} of {len(least)}.")


def draw(results: dict[str, list[jr.CrossValidation]], least: pd.DataFrame, file: Path) -> None:
    figure, (*curves, spread) = pyplot.subplots(1, 3, figsize=(13, 4.2), layout="constrained")
    for ax, (name, runs) in zip(curves, results.items(), strict=True):
        typical = least[name].sort_values().index[len(runs) // 2]
        plot.cross_validation(runs[typical], ax=ax).set_title(f"{name}: its median shuffle")
    curves[1].sharey(curves[0])
    spread.plot(least.columns, least.T, "o-", color="0.4", alpha=0.4, markersize=4, linewidth=0.8)
    spread.plot(least.columns, least.median(), "_", color="C3", ms=40, mew=2, label="median")
    spread.set(title="A line for each shuffle", ylabel="least held-out error", xlim=(-0.4, 1.4))
    spread.legend(markerscale=0.4)
    figure.savefig(file, dpi=110)


def main() -> pd.DataFrame:
    """Run the comparison, and return the least errors: a row for each seed."""
    arguments = parse_arguments()
    try:
        X, y = split_table(read_table(arguments), arguments.target, arguments.drop)
        results = compare(X, y, arguments.seeds)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot use {arguments.csv}: {error}")
    least = pd.DataFrame({name: [np.min(cv.loss) for cv in runs] for name, runs in results.items()})
    print(f"Predicting {y.name} from {X.shape[1]} features, on {len(X)} rows.")
    report(least)
    try:
        draw(results, least, arguments.picture)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot save {arguments.picture}: {error}")
    return least


if __name__ == "__main__":
    least_errors = main()

"""`python -m benchmarks [--wide] [--quick] [ROW…]`, which `make bench` and `bench-wide` run."""

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module

from benchmarks import results, workspace
from benchmarks.results import Result
from benchmarks.wide import growth
from benchmarks.wide.cases import CASES

Row = Callable[[bool], Iterator[Result]]


def _rows(package: str, names: str) -> dict[str, Row]:
    return {name: import_module(f"benchmarks.{package}.{name}").measure for name in names.split()}


def main() -> int:
    targets = _rows("rows", "tracing storage first_token pages timeline start commands streaming")
    wide = {name: partial(growth.measure, name) for name in CASES} | _rows(
        "wide", "search compare limits team"
    )
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join([*targets, *wide]))
    parser.add_argument("--wide", action="store_true", help="run the wide rows by default")
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the harness")
    options = parser.parse_args()
    rows = targets | wide
    if unknown := set(options.rows) - set(rows):
        parser.error(f"there is no row {', '.join(sorted(unknown))}. Use {', '.join(rows)}.")

    report = results.Report(options.quick)
    for name in options.rows or (wide if options.wide else targets):
        began = time.monotonic()
        print(f"{name}…", file=sys.stderr)
        try:
            with workspace.scratch():
                for result in rows[name](options.quick):
                    report.add(name, result)
                    print(f"  {result.what}: {result.measured}", file=sys.stderr)
        except Exception as error:  # The other rows are still worth having.
            traceback.print_exc()
            report.fail(name, error)
        print(f"  ({time.monotonic() - began:.0f} s)", file=sys.stderr)
    print(report.markdown())
    print(f"\nSaved in {report.save(workspace.RESULTS)}", file=sys.stderr)
    return int(report.failed)


if __name__ == "__main__":
    sys.exit(main())

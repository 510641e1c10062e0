"""The rows of `make bench`. Each module has a `measure(quick)` that yields results."""

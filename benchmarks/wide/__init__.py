"""The rows of `make bench-wide`. Each module with a `measure(quick)` is one."""

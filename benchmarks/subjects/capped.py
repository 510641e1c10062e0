"""`python -m benchmarks.subjects.capped BYTES ARGS…` is `hookline ARGS…` under a memory cap.

`attach FILE` attaches a file through Python, since no command does.
"""

import resource
import sys

if __name__ == "__main__":
    cap = int(sys.argv.pop(1))
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    from agent_lib import Hookline, cli

    @cli.app.command()
    def attach(file: str) -> None:
        with Hookline() as hookline:
            hookline.threads.attach(file)

    cli.main()

"""The subcommands of `hookline`. Each parses, calls the facade and prints."""

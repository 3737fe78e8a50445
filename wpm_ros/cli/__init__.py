"""The `wpm` command, one module a subcommand."""

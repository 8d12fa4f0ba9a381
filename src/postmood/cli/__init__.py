"""One module for each subcommand: its `add_arguments` and its `run`."""

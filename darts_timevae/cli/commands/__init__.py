"""One module per command, each with a `run` that takes the parsed arguments."""

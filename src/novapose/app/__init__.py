"""The `novapose` command, and the work behind it."""

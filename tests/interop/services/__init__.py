"""Real servers, each started on loopback for the length of a `with` block."""

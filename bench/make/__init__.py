"""Programs that write the data, each run in the environment of the peer that it uses."""

"""The interoperability suite. Start it with `tests/interop/run`."""

"""Each part measures one kind of work, and yields rows of the report."""

"""Everything that is timed or scored, apart from the load tests."""

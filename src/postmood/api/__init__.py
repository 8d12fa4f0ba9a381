"""`Pipeline`, and the methods that it shares with `Client`."""

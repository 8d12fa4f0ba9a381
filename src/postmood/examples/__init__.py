"""Example posts of our own making, for the demo, the export checks and the load test."""

from pathlib import Path

POSTS_FILE = Path(__file__).with_name("posts.csv")
PROBE_IMAGE = Path(__file__).with_name("probe.png")

"""Labelled posts: the research data sets in their published layouts, and users' own files."""

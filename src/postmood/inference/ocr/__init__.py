"""Text in images: a DB detector, a CTC recogniser and reading order."""

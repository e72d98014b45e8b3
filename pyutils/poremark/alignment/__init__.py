"""The aligner, CIGARs and chaining."""

"""Identity, error classes, motifs and statistics."""

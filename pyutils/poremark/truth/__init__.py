"""A sample's truth: assembled from other kinds of reads, built from its own calls, or given and checked."""

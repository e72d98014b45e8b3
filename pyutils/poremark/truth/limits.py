"""What a sample must be like for its own reads to give a truth."""

LARGEST_GENOME = 50_000_000
# Molecules over a window, in all and on each strand.
LEAST_DEPTH, LEAST_STRAND_DEPTH = 5, 2
MOST_DEPTH = 100
GIVE_A_REFERENCE = "give a reference that you trust, or HiFi or Illumina reads to assemble one from"

"""The index: a table of the reads in one shard of signal, or of those drawn from calls made elsewhere.

A shard's signal, index and calls share the shard's name. `rank` is a read's place in the order of the draw.
"""

INDEX_COLUMNS = ("read_id", "samples", "chemistry", "file", "channel", "bases", "rank", "drawn_for")
# What a read was drawn for: every question, or only a deep consensus of some regions.
EVERYTHING, CONSENSUS_ONLY = "everything", "consensus"

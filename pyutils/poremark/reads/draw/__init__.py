"""Drawing the reads that a sample's questions need, before anything is copied or called."""

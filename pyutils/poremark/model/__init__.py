"""A model as a list of layers, with its ONT files, lineage, download and export."""

"""A file for each section of the report, with its tables, figures, sentences and methods."""

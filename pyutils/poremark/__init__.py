"""Compare Oxford Nanopore basecallers on your organism, train a better model, and prove it on held-out reads."""

__version__ = "0.2.0"

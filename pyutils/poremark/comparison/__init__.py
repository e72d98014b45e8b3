"""Paired statistics and verdicts, from typed results."""

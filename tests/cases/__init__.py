"""Recorded cases, and their replay on the binary."""

"""The scores of a report, with one file for each kind."""

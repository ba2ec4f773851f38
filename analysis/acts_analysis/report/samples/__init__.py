"""The samples behind the report's numbers: listed, searched and read back with their traces."""

"""Reads rows from files and from the Hub."""

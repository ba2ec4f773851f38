"""Policies that draw several traces and pick one. At the same sampling settings they all read the same draws."""

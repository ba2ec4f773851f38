"""Policies that draw several traces and pick one."""

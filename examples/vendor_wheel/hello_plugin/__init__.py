"""Holds a plugin, which Mortise finds through an entry point."""

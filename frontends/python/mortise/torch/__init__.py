"""Mortise devices in PyTorch."""

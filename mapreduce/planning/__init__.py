"""Turns a dataset into stages, and runs them."""

"""Runs a program: the superstep loop on the driver, and computing and delivery on each worker."""

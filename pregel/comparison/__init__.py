"""One algorithm on every engine, and on one thread of SciPy."""

"""What runs inside a task. A step takes a stream of batches, and gives one.

A batch is a list of records or a Polars frame. A stream of frames holds at least one, if only an empty one.
"""

"""The pool of Ray actors. Only this package imports Ray.

Each node has one `shelf`, which holds its segments, and a `host` for each worker. Workers of one node share
segments as those of one machine do, and read another node's through the object store (`far`). The driver
sees only handles: it decides how long each segment lives, and watches for losses (`members`).
"""

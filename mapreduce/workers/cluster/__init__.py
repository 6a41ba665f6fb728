"""The pool of Ray actors. Only this package imports Ray.

Each node has one `segment_store`, and a `worker_actor` for each worker. Workers of one node share segments as
those of one machine do, and read another node's over TCP (`remote_segments`, `doors`). The driver sees
only handles: it decides how long each segment lives, and watches for losses (`membership`).
"""

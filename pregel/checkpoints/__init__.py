"""The state of a run between two supersteps, on disk. docs/faults.md describes the format."""

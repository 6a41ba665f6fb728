"""`python -m pregel`."""

from .cli import main

main()

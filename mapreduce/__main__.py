"""`python -m mapreduce`."""

from .cli import main

main()

"""PageRank as the textbooks give it: a mapper and a reducer, and a job for each iteration.

    python examples/textbook_pagerank.py edges.txt 10

The links must cross the shuffle with the ranks, or the next job would not have them. That, and a Python call
for each edge, is what `pregel compare` leaves out of its MapReduce engine.
"""

import sys

import mapreduce as mr

DAMPING = 0.85


def ends(line):
    if line.strip() and not line.startswith("#"):
        source, target = line.split()[:2]
        yield source, target
        yield target, None


def links_of(page, targets):
    yield page, [target for target in targets if target is not None]


def spread(record):
    page, rank, links = record
    yield page, links
    for target in links:
        yield target, rank / len(links)


def add_shares(page, values):
    total = 0.0
    for value in values:
        if isinstance(value, list):
            yield page, value
        else:
            total += value
    yield page, total


def iterate(pages, count, lost):
    """`lost` is the rank of the pages with no links, which all share."""

    def collect(page, values):
        *links, received = (value for _, value in add_shares(page, values))
        rank = (1 - DAMPING + DAMPING * lost) / count + DAMPING * received
        yield page, rank, links[0]

    return pages.map_reduce(spread, collect, combiner=add_shares).persist()


def main(path, iterations):
    graph = mr.read_text(path).map_reduce(ends, links_of).persist()
    count = graph.run().report.rows
    pages = graph.map(lambda record: (record[0], 1 / count, record[1]))
    for _ in range(int(iterations)):
        lost = sum(pages.filter(lambda record: not record[2]).map(lambda record: record[1]).run())
        pages = iterate(pages, count, lost)
    for row in pages.map(lambda record: {"page": record[0], "rank": record[1]}).top(10, "rank").collect():
        print(row["page"], row["rank"])


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Our side of the classic benchmarks."""

import mapreduce as mr


def words(line):
    for word in line.split():
        yield word, 1


def total(word, counts):
    yield word, sum(counts)


def word_count(path):
    return mr.read_text(path).map_reduce(words, total, combiner=total)


def sort(path):
    return mr.read(path).sort("seconds")


def group_lines(path):
    """Every byte is shuffled, and the commonest first word has a twelfth of the lines."""
    return mr.read_text(path).map_reduce(
        lambda line: [(line.partition(" ")[0], line)], lambda word, lines: [(word, sum(map(len, lines)))]
    )

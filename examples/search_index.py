"""An inverted index of text files, kept in a store, and a query that finds the files with all of some words.

python examples/search_index.py build index docs/*.md
python examples/search_index.py query index superstep combiner
"""

import re
import sys
from collections import Counter
from pathlib import Path

import mapreduce as mr


def words(text):
    return re.findall(r"\w+", text.casefold())


def postings(path):
    for word, count in Counter(words(Path(path).read_text(encoding="utf-8"))).items():
        yield word, {"file": path, "count": count}


def entry(word, found):
    yield {"word": word, "postings": list(found)}


def build(index, *paths):
    mr.from_items(paths).map_reduce(postings, entry).write_store(index, key="word")


def query(index, *terms):
    """The files that have every word, those that have them most often first."""
    with mr.Store(index) as store:
        lists = [store[word]["postings"] if word in store else [] for word in words(" ".join(terms))]
    counts = [{posting["file"]: posting["count"] for posting in found} for found in lists]
    files = set.intersection(*map(set, counts)) if counts else ()
    return sorted(files, key=lambda file: (-sum(each[file] for each in counts), file))


if __name__ == "__main__":
    for line in {"build": build, "query": query}[sys.argv[1]](*sys.argv[2:]) or ():
        print(line)

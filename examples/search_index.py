"""An inverted index of text files, kept in a store, and a query that finds the files with all of some words.

python examples/search_index.py build index docs/*.md
python examples/search_index.py update index docs/new.md docs/changed.md
python examples/search_index.py remove index docs/old.md
python examples/search_index.py query index superstep combiner

The store has a row for each word, with its files, and one for each file, with its words. So a change reads only its
own files, rewrites only their words, and appears in one step.
"""

import re
import sys
from collections import Counter
from pathlib import Path

import mapreduce as mr


def words(text):
    return re.findall(r"\w+", text.casefold())


def change(index, paths, old, text_of):
    def counts(path):
        """A count of 0 takes the file off a word that it used to have."""
        now = Counter(words(text_of(path)))
        for word in {*now, *(entry["name"] for entry in entries(old, "file", path))}:
            yield ("word", word), (path, now[word])
        for word in now or [""]:
            yield ("file", path), (word, now[word])

    def row(key, changes):
        kept = {entry["name"]: entry["count"] for entry in entries(old, *key)} if key[0] == "word" else {}
        listed = [{"name": name, "count": count} for name, count in sorted((kept | dict(changes)).items()) if count]
        yield {"kind": key[0], "name": key[1], "entries": listed, "gone": not listed}

    rows = mr.from_items(paths).map_reduce(counts, row)
    rows.write_store(index, key=["kind", "name"], update=isinstance(old, mr.Store), delete="gone")


def entries(store, kind, name):
    return store.get((kind, name), {"entries": []})["entries"]


def read(path):
    return Path(path).read_text(encoding="utf-8")


def build(index, *paths):
    change(index, paths, {}, read)


def update(index, *paths):
    change(index, paths, mr.Store(index), read)


def remove(index, *paths):
    change(index, paths, mr.Store(index), lambda path: "")


def query(index, *terms):
    """The files that have every word, those that have them most often first."""
    with mr.Store(index) as store:
        lists = [entries(store, "word", word) for word in words(" ".join(terms))]
    counts = [{entry["name"]: entry["count"] for entry in found} for found in lists]
    files = set.intersection(*map(set, counts)) if counts else ()
    return sorted(files, key=lambda file: (-sum(each[file] for each in counts), file))


if __name__ == "__main__":
    commands = {"build": build, "update": update, "remove": remove, "query": query}
    for line in commands[sys.argv[1]](*sys.argv[2:]) or ():
        print(line)

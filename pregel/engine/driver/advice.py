"""What to write in the place of something that does not compile."""

import re

# The first pattern that is found in the compiler's reason gives the advice.
ADVICE = {
    r"random\.choices?`": "Pick an item with `items[int(v.random() * len(items))]`.",
    r"random\.(randint|randrange|integers)`": "Draw an integer with `low + int(v.random() * (high - low))`.",
    r"random\.(shuffle|sample|permutation)`": "Shuffle with `sorted(items, key=lambda _: v.random())`.",
    r"random\.(gauss|normal\w*|randn|standard_normal)`": (
        "Draw it with `math.sqrt(-2 * math.log(1 - v.random())) * math.cos(math.tau * v.random())`."
    ),
    r"(np|numpy)\.random\b": "Draw a vector with `np.array([v.random() for _ in range(size)])`.",
    r"`random\.": "Use `v.random()`, which also gives the same numbers at any number of workers.",
    r"calling `print`": "To see what a vertex does, pass `watch=[id]`, and print `result.trace`.",
    r"iterating over a set": "Loop over `sorted(items)`.",
    r"`try` or `with`": "Test first, as in `if key in table:` or `if messages:`.",
    r"^recursion": "Write a `while` loop, with a list for its stack.",
    r"formatting text|calling `(str|repr|format)`|`\+=?` on str|`str\.": (
        "Keep the parts in a tuple or a record, and make the text from the result."
    ),
    r"an import inside": "Move the import to the top of the file.",
    r"(changing|assigning to) a global": "Keep it in `v.value` or in an aggregator, or change a copy.",
    r"calling `frozenset`": "Use `tuple(sorted(items))` as a key, and `set(items)` otherwise.",
    r"calling `deque`": "Use a list, and `pop(0)`.",
    r"calling `(deep)?copy`|`copy\.": "Use its own `copy()`. A message is copied when it is sent.",
    r"calling `hash`|beyond 64 bits": (
        "Mix bits in `np.uint64`, which wraps around, or take `v.random()` for a number that is fixed by the vertex."
    ),
    r"calling `average`": "Use `(weights * items).sum() / weights.sum()`, or `items.mean()`.",
    r"`(np\.)?(ndarray\.)?argsort`": "Use `sorted(range(len(items)), key=lambda at: items[at])`.",
    r"`(np\.)?(ndarray\.)?(cumsum|bincount)`": "Fill `np.zeros(size)` in a loop.",
    r"`(np\.)?(ndarray\.)?(std|var)`": "The variance is `((items - items.mean()) ** 2).mean()`.",
    r"calling `inv`": "Use `np.linalg.solve(matrix, vector)`.",
    r"calling `dist`": "Use `np.linalg.norm(a - b)`.",
    r"calling `(mean|fmean)`": "Use `sum(items) / len(items)`.",
    r"calling `(itemgetter|attrgetter)`": "Use a lambda, as in `key=lambda pair: pair[1]`.",
    r"calling `[A-Z]\w*`": "Make the class a `NamedTuple`, whose methods compile too.",
    r"`\*` on anything but a tuple": "Loop over the items, as in `for items in messages: found |= items`.",
    r"using one generator twice": "Make it a list first.",
    r"`yield from`": "Write `for item in items: yield item`.",
    r"whose type keeps growing": "Grow a list, and not a tuple.",
    r"`timestamp`": "Subtract two datetimes, and take `total_seconds()`.",
}


def advice_for(reason: str) -> str:
    """A line of its own, or nothing."""
    return next((f"\n{advice}" for pattern, advice in ADVICE.items() if re.search(pattern, reason)), "")

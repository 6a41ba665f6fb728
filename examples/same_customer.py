"""One id for each customer, from records whose names are typed in different ways.

python examples/same_customer.py records.csv customers.csv    # the columns are `id`, `name` and any others

Two records are of one customer if their names are an edit apart, or a chain of such names leads from one to the other.
"""

import sys

import polars as pl

import mapreduce as mr
import pregel


def with_customers(records):
    """Adds `customer`, the least id among a customer's records."""
    tidy = pl.col("name").cast(str).str.to_lowercase().str.replace_all(r"\W+", " ").str.strip_chars().replace("", None)
    records = records.with_columns(tidy=tidy)
    names = records.filter(pl.col("tidy").is_not_null()).group_by("tidy").agg(id=mr.min("id")).persist()
    links = names.fuzzy_join(names, on="tidy", max_edits=1).select(source="id", target="id_right")
    groups = pregel.algorithms.connected_components(pregel.Graph.from_edges(links)).to_dataset()
    customers = names.join(groups, on="id").select("tidy", customer="component")
    joined = records.join(customers, on="tidy", how="left")
    return joined.with_columns(customer=pl.coalesce("customer", "id")).drop("tidy")


if __name__ == "__main__":
    with_customers(mr.read(sys.argv[1])).sort("id").write(sys.argv[2])

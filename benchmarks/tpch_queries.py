"""The 22 queries of TPC-H, with its parameters for validation, written on `Dataset` as a user would.

Each takes the tables, as attributes. tpch.sql has the same queries for DuckDB.
"""

from datetime import date
from decimal import Decimal

import polars as pl
from polars import col

import mapreduce as mr

REVENUE = col("l_extendedprice") * (1 - col("l_discount"))


def within(name, start, stop):
    return col(name).is_between(start, stop, closed="left")


def ratio(a, b):
    return a.cast(float) / b.cast(float)


def in_region(t, name):
    """The nations."""
    return t.nation.join(t.region.filter(col("r_name") == name), left_on="n_regionkey", right_on="r_regionkey")


def suppliers_of(t, name):
    return t.supplier.join(t.nation.filter(col("n_name") == name), left_on="s_nationkey", right_on="n_nationkey")


def q1(t):
    return (
        t.lineitem.filter(col("l_shipdate") <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            sum_qty=col("l_quantity").sum(),
            sum_base_price=col("l_extendedprice").sum(),
            sum_disc_price=REVENUE.sum(),
            sum_charge=(REVENUE * (1 + col("l_tax"))).sum(),
            avg_qty=col("l_quantity").mean(),
            avg_price=col("l_extendedprice").mean(),
            avg_disc=col("l_discount").mean(),
            count_order=pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


def q2(t):
    suppliers = t.supplier.join(in_region(t, "EUROPE"), left_on="s_nationkey", right_on="n_nationkey")
    return (
        t.part.filter((col("p_size") == 15) & col("p_type").str.ends_with("BRASS"))
        .join(t.partsupp, left_on="p_partkey", right_on="ps_partkey")
        .join(suppliers, left_on="ps_suppkey", right_on="s_suppkey")
        .filter(col("ps_supplycost") == col("ps_supplycost").min().over("p_partkey"))
        .select("s_acctbal", "s_name", "n_name", "p_partkey", "p_mfgr", "s_address", "s_phone", "s_comment")
        .sort("s_acctbal", "n_name", "s_name", "p_partkey", descending=[True, False, False, False])
        .limit(100)
    )


def q3(t):
    orders = t.orders.join(t.customer, left_on="o_custkey", right_on="c_custkey")
    return (
        t.lineitem.join(orders, left_on="l_orderkey", right_on="o_orderkey")
        .filter(col("c_mktsegment") == "BUILDING")
        .filter((col("o_orderdate") < date(1995, 3, 15)) & (col("l_shipdate") > date(1995, 3, 15)))
        .group_by("l_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=REVENUE.sum())
        .select("l_orderkey", "revenue", "o_orderdate", "o_shippriority")
        .sort("revenue", "o_orderdate", descending=[True, False])
        .limit(10)
    )


def q4(t):
    late = t.lineitem.filter(col("l_commitdate") < col("l_receiptdate"))
    return (
        t.orders.filter(within("o_orderdate", date(1993, 7, 1), date(1993, 10, 1)))
        .join(late, left_on="o_orderkey", right_on="l_orderkey", how="semi")
        .group_by("o_orderpriority")
        .agg(order_count=pl.len())
        .sort("o_orderpriority")
    )


def q5(t):
    customers = t.customer.join(in_region(t, "ASIA"), left_on="c_nationkey", right_on="n_nationkey")
    orders = t.orders.filter(within("o_orderdate", date(1994, 1, 1), date(1995, 1, 1)))
    return (
        t.lineitem.join(
            orders.join(customers, left_on="o_custkey", right_on="c_custkey"),
            left_on="l_orderkey",
            right_on="o_orderkey",
        )
        .join(t.supplier, left_on=["l_suppkey", "c_nationkey"], right_on=["s_suppkey", "s_nationkey"])
        .group_by("n_name")
        .agg(revenue=REVENUE.sum())
        .sort("revenue", descending=True)
    )


def q6(t):
    return t.lineitem.filter(
        within("l_shipdate", date(1994, 1, 1), date(1995, 1, 1))
        & col("l_discount").is_between(Decimal("0.05"), Decimal("0.07"))
        & (col("l_quantity") < 24)
    ).agg(revenue=(col("l_extendedprice") * col("l_discount")).sum())


def q7(t):
    sellers = t.supplier.join(t.nation.select(s_nationkey="n_nationkey", supp_nation="n_name"), "s_nationkey")
    buyers = t.customer.join(t.nation.select(c_nationkey="n_nationkey", cust_nation="n_name"), "c_nationkey")

    def trade(seller, buyer):
        return (col("supp_nation") == seller) & (col("cust_nation") == buyer)

    return (
        t.lineitem.filter(col("l_shipdate").is_between(date(1995, 1, 1), date(1996, 12, 31)))
        .join(sellers, left_on="l_suppkey", right_on="s_suppkey")
        .join(
            t.orders.join(buyers, left_on="o_custkey", right_on="c_custkey"),
            left_on="l_orderkey",
            right_on="o_orderkey",
        )
        .filter(trade("FRANCE", "GERMANY") | trade("GERMANY", "FRANCE"))
        .group_by("supp_nation", "cust_nation", l_year=col("l_shipdate").dt.year())
        .agg(revenue=REVENUE.sum())
        .sort("supp_nation", "cust_nation", "l_year")
    )


def q8(t):
    buyers = t.customer.join(in_region(t, "AMERICA"), left_on="c_nationkey", right_on="n_nationkey", how="semi")
    orders = t.orders.filter(col("o_orderdate").is_between(date(1995, 1, 1), date(1996, 12, 31)))
    return (
        t.lineitem.join(
            t.part.filter(col("p_type") == "ECONOMY ANODIZED STEEL"), left_on="l_partkey", right_on="p_partkey"
        )
        .join(
            orders.join(buyers, left_on="o_custkey", right_on="c_custkey"), left_on="l_orderkey", right_on="o_orderkey"
        )
        .join(t.supplier, left_on="l_suppkey", right_on="s_suppkey")
        .join(t.nation, left_on="s_nationkey", right_on="n_nationkey")
        .group_by(o_year=col("o_orderdate").dt.year())
        .agg(mkt_share=ratio(REVENUE.filter(col("n_name") == "BRAZIL").sum(), REVENUE.sum()))
        .sort("o_year")
    )


def q9(t):
    return (
        t.lineitem.join(t.partsupp, left_on=["l_partkey", "l_suppkey"], right_on=["ps_partkey", "ps_suppkey"])
        .join(t.part.filter(col("p_name").str.contains("green")), left_on="l_partkey", right_on="p_partkey")
        .join(t.supplier, left_on="l_suppkey", right_on="s_suppkey")
        .join(t.nation, left_on="s_nationkey", right_on="n_nationkey")
        .join(t.orders, left_on="l_orderkey", right_on="o_orderkey")
        .group_by(nation="n_name", o_year=col("o_orderdate").dt.year())
        .agg(sum_profit=(REVENUE - col("ps_supplycost") * col("l_quantity")).sum())
        .sort("nation", "o_year", descending=[False, True])
    )


def q10(t):
    orders = t.orders.filter(within("o_orderdate", date(1993, 10, 1), date(1994, 1, 1)))
    return (
        t.lineitem.filter(col("l_returnflag") == "R")
        .join(orders, left_on="l_orderkey", right_on="o_orderkey")
        .group_by(c_custkey="o_custkey")
        .agg(revenue=REVENUE.sum())
        .join(t.customer, "c_custkey")
        .join(t.nation, left_on="c_nationkey", right_on="n_nationkey")
        .select("c_custkey", "c_name", "revenue", "c_acctbal", "n_name", "c_address", "c_phone", "c_comment")
        .top(20, by="revenue")
    )


def q11(t):
    stock = t.partsupp.join(suppliers_of(t, "GERMANY"), left_on="ps_suppkey", right_on="s_suppkey")
    values = stock.group_by("ps_partkey").agg(value=(col("ps_supplycost") * col("ps_availqty")).sum())
    return (
        values.join(values.agg(least=col("value").sum() * t.fraction), how="cross")
        .filter(col("value") > col("least"))
        .drop("least")
        .sort("value", "ps_partkey", descending=[True, False])
    )


def q12(t):
    is_urgent = col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    return (
        t.lineitem.filter(
            col("l_shipmode").is_in(["MAIL", "SHIP"])
            & (col("l_commitdate") < col("l_receiptdate"))
            & (col("l_shipdate") < col("l_commitdate"))
            & within("l_receiptdate", date(1994, 1, 1), date(1995, 1, 1))
        )
        .join(t.orders, left_on="l_orderkey", right_on="o_orderkey")
        .group_by("l_shipmode")
        .agg(high_line_count=is_urgent.sum(), low_line_count=(~is_urgent).sum())
        .sort("l_shipmode")
    )


def q13(t):
    orders = t.orders.filter(~col("o_comment").str.contains("special.*requests"))
    return (
        t.customer.join(orders, left_on="c_custkey", right_on="o_custkey", how="left")
        .group_by("c_custkey")
        .agg(c_count=col("o_orderkey").count())
        .group_by("c_count")
        .agg(custdist=pl.len())
        .sort("custdist", "c_count", descending=True)
    )


def q14(t):
    return (
        t.lineitem.filter(within("l_shipdate", date(1995, 9, 1), date(1995, 10, 1)))
        .join(t.part, left_on="l_partkey", right_on="p_partkey")
        .agg(promo_revenue=100 * ratio(REVENUE.filter(col("p_type").str.starts_with("PROMO")).sum(), REVENUE.sum()))
    )


def q15(t):
    revenue = (
        t.lineitem.filter(within("l_shipdate", date(1996, 1, 1), date(1996, 4, 1)))
        .group_by(s_suppkey="l_suppkey")
        .agg(total_revenue=REVENUE.sum())
    )
    return (
        revenue.join(revenue.agg(col("total_revenue").max()), "total_revenue")
        .join(t.supplier, "s_suppkey")
        .select("s_suppkey", "s_name", "s_address", "s_phone", "total_revenue")
        .sort("s_suppkey")
    )


def q16(t):
    parts = t.part.filter(
        (col("p_brand") != "Brand#45")
        & ~col("p_type").str.starts_with("MEDIUM POLISHED")
        & col("p_size").is_in([49, 14, 23, 45, 19, 3, 36, 9])
    )
    complaints = t.supplier.filter(col("s_comment").str.contains("Customer.*Complaints"))
    return (
        t.partsupp.join(parts, left_on="ps_partkey", right_on="p_partkey")
        .join(complaints, left_on="ps_suppkey", right_on="s_suppkey", how="anti")
        .group_by("p_brand", "p_type", "p_size")
        .agg(supplier_cnt=col("ps_suppkey").n_unique())
        .sort("supplier_cnt", "p_brand", "p_type", "p_size", descending=[True, False, False, False])
    )


def q17(t):
    parts = t.part.filter((col("p_brand") == "Brand#23") & (col("p_container") == "MED BOX"))
    return (
        t.lineitem.join(parts, left_on="l_partkey", right_on="p_partkey")
        .filter(col("l_quantity") < 0.2 * col("l_quantity").mean().over("l_partkey"))
        .agg(avg_yearly=mr.sum("l_extendedprice"))
        .with_columns(col("avg_yearly").cast(float) / 7)
    )


def q18(t):
    large = t.lineitem.group_by(o_orderkey="l_orderkey").agg(quantity=col("l_quantity").sum())
    return (
        t.orders.join(large.filter(col("quantity") > 300), "o_orderkey")
        .join(t.customer, left_on="o_custkey", right_on="c_custkey")
        .select("c_name", "o_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "quantity")
        .sort("o_totalprice", "o_orderdate", descending=[True, False])
        .limit(100)
    )


def q19(t):
    def kind(brand, size, containers, least, largest):
        return (
            (col("p_brand") == brand)
            & col("p_container").is_in([f"{size} {each}" for each in containers.split()])
            & col("l_quantity").is_between(least, least + 10)
            & col("p_size").is_between(1, largest)
        )

    return (
        t.lineitem.join(t.part, left_on="l_partkey", right_on="p_partkey")
        .filter(col("l_shipmode").is_in(["AIR", "AIR REG"]) & (col("l_shipinstruct") == "DELIVER IN PERSON"))
        .filter(
            kind("Brand#12", "SM", "CASE BOX PACK PKG", 1, 5)
            | kind("Brand#23", "MED", "BAG BOX PKG PACK", 10, 10)
            | kind("Brand#34", "LG", "CASE BOX PACK PKG", 20, 15)
        )
        .agg(revenue=mr.sum(REVENUE))
    )


def q20(t):
    shipped = (
        t.lineitem.filter(within("l_shipdate", date(1994, 1, 1), date(1995, 1, 1)))
        .group_by(ps_partkey="l_partkey", ps_suppkey="l_suppkey")
        .agg(half=col("l_quantity").sum() * Decimal("0.5"))
    )
    forest = t.part.filter(col("p_name").str.starts_with("forest"))
    excess = (
        t.partsupp.join(forest, left_on="ps_partkey", right_on="p_partkey", how="semi")
        .join(shipped, ["ps_partkey", "ps_suppkey"])
        .filter(col("ps_availqty") > col("half"))
    )
    return (
        suppliers_of(t, "CANADA")
        .join(excess, left_on="s_suppkey", right_on="ps_suppkey", how="semi")
        .select("s_name", "s_address")
        .sort("s_name")
    )


def q21(t):
    """A supplier kept an order waiting if it has others' items too, and only this one's are late."""
    supplier, is_late = col("l_suppkey"), col("l_receiptdate") > col("l_commitdate")
    late = supplier.filter(is_late)
    orders = t.lineitem.group_by("l_orderkey").agg(
        is_shared=supplier.min() != supplier.max(), is_alone=late.min() == late.max()
    )
    return (
        t.lineitem.filter(is_late)
        .join(suppliers_of(t, "SAUDI ARABIA"), left_on="l_suppkey", right_on="s_suppkey")
        .join(t.orders.filter(col("o_orderstatus") == "F"), left_on="l_orderkey", right_on="o_orderkey", how="semi")
        .join(orders, "l_orderkey")
        .filter(col("is_shared") & col("is_alone"))
        .group_by("s_name")
        .agg(numwait=pl.len())
        .sort("numwait", "s_name", descending=[True, False])
        .limit(100)
    )


def q22(t):
    customers = t.customer.with_columns(cntrycode=col("c_phone").str.slice(0, 2)).filter(
        col("cntrycode").is_in(["13", "31", "23", "29", "30", "18", "17"])
    )
    return (
        customers.join(customers.filter(col("c_acctbal") > 0).agg(usual=col("c_acctbal").mean()), how="cross")
        .filter(col("c_acctbal") > col("usual"))
        .join(t.orders, left_on="c_custkey", right_on="o_custkey", how="anti")
        .group_by("cntrycode")
        .agg(numcust=pl.len(), totacctbal=col("c_acctbal").sum())
        .sort("cntrycode")
    )


QUERIES = {number: globals()[f"q{number}"] for number in range(1, 23)}

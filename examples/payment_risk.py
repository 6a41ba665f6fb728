"""Spreads risk along payments: an account is as risky as the money that reaches it, less some for each hop.

python examples/payment_risk.py payments.csv flagged.csv risk.csv

payments.csv has `payer`, `payee` and `amount`, and flagged.csv has `account` and `risk`, from 0 to 1.
"""

import sys
from typing import NamedTuple

import polars as pl

import mapreduce as mr
import pregel


class Account(NamedTuple):
    risk: float
    flagged: float


@pregel.program(value=Account, message=float, combine="sum", aggregators={"change": "max"})
def spread(v, messages, decay=0.8):
    income = sum(edge.weight for edge in v.in_edges)
    risk = max(v.value.flagged, decay * sum(messages) / income if income else 0.0)
    v.aggregate("change", abs(risk - v.value.risk))
    v.value = v.value._replace(risk=risk)
    if risk:
        for edge in v.out_edges:
            v.send(edge.target, risk * edge.weight)


@spread.master
def stop_when_settled(step):
    if step.aggregated["change"] < 1e-9:
        step.halt()


def main(payments, flagged, output):
    flows = mr.read(payments).group_by("payer", "payee").agg(amount=mr.sum("amount")).persist()
    accounts = flows.select(account="payer").union(flows.select(account="payee")).distinct()
    known = mr.read(flagged).join(accounts, on="account", how="semi")
    values = known.select("account", risk=pl.lit(0.0), flagged=pl.col("risk").cast(float))
    pregel.run(spread, pregel.Graph.from_edges(flows), values=values).write(output)


if __name__ == "__main__":
    main(*sys.argv[1:])

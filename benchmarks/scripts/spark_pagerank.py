"""`python spark_pagerank.py EDGES.parquet ROUNDS` prints the seconds of each iteration, and then the highest rank."""

import sys
import time

from pyspark.sql import SparkSession, functions

settings = {"spark.sql.shuffle.partitions": 2, "spark.driver.memory": "8g", "spark.ui.enabled": "false"}
settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
edges = spark.read.parquet(sys.argv[1]).select(functions.col("source").alias("id"), "target").cache()
vertices = edges.select("id").union(edges.select("target")).distinct()
n, rank, degree = vertices.count(), functions.col("rank"), functions.col("count")
state = vertices.join(edges.groupBy("id").count(), "id", "left").withColumn("rank", functions.lit(1 / n))
state = state.localCheckpoint()
for _ in range(int(sys.argv[2])):
    started = time.perf_counter()
    lost = state.where(degree.isNull()).agg(functions.sum(rank)).first()[0] or 0
    shares = functions.broadcast(state.where(degree.isNotNull()).select("id", (rank / degree).alias("share")))
    received = edges.join(shares, "id").groupBy(functions.col("target").alias("id")).sum("share")
    new = (0.15 + 0.85 * lost) / n + 0.85 * functions.coalesce("sum(share)", functions.lit(0.0))
    state = state.join(received, "id", "left").select("id", "count", new.alias("rank")).localCheckpoint()
    print(time.perf_counter() - started)
print(state.agg(functions.max(rank)).first()[0])

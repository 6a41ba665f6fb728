"""Word count on PySpark's RDDs, with two local cores."""

import operator
import os
import sys

from pyspark import SparkConf, SparkContext

os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
settings = SparkConf().setAll([("spark.ui.enabled", "false"), ("spark.driver.host", "127.0.0.1")])
with SparkContext("local[2]", "word count", conf=settings) as spark:
    pairs = spark.textFile(sys.argv[1], 2).flatMap(lambda line: [(word, 1) for word in line.split()])
    print("\n".join(f"{word}\t{count}" for word, count in pairs.reduceByKey(operator.add).collect()))

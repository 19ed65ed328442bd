"""spark.py SCRATCH: runs a job for each line of input, `wordcount|terasort IN OUT` with tabs between, and answers `done`."""

import os
import sys

from pyspark.sql import SparkSession, functions

cores = len(os.sched_getaffinity(0))
settings = {"spark.driver.memory": "8g", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": str(2 * cores), "spark.local.dir": sys.argv[1],
            "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
spark = SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()
for request in sys.stdin:
    job, source, out = request.rstrip("\n").split("\t")
    lines = spark.read.text(source)
    if job == "terasort":
        lines.orderBy("value").write.text(out)
    else:
        words = lines.select(functions.explode(functions.split("value", " ")).alias("word"))
        words.groupBy("word").count().orderBy("word").write.csv(out, sep="\t")
    print("done", flush=True)

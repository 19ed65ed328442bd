"""spark_job.py IN OUT GATE: counts words. Once the maps are done it writes GATE.reached, and waits for GATE.open."""

import sys
import time
from operator import add
from pathlib import Path

from pyspark import SparkContext

source, out, gate = sys.argv[1:]
spark = SparkContext(appName="count")
counts = spark.textFile(source, 6).flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add, 3)
kinds = counts.count()
Path(gate + ".reached").write_text(spark.applicationId)
while not Path(gate + ".open").exists():
    time.sleep(0.1)
counts.map(lambda pair: f"{pair[0]} {pair[1]} of {kinds}").saveAsTextFile(out)
spark.stop()

"""Reads the words in the first directory, and writes their counts as text and as Parquet under the second."""
import sys

from pyspark.sql import SparkSession

source, target = sys.argv[1:]
spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").config("spark.sql.shuffle.partitions", "2").getOrCreate()
counts = spark.read.text(source).groupBy("value").count()
counts.write.partitionBy("value").parquet(target + "/parquet")
counts.write.mode("overwrite").partitionBy("value").parquet(target + "/parquet")
spark.read.parquet(target + "/parquet").select("value", "count").orderBy("value").coalesce(1).write.csv(target + "/csv")

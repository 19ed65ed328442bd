"""Counts words, and then how many words have each count. Its driver prints the result and a counter."""

import sys

from mrjob.job import MRJob
from mrjob.step import MRStep


class Counts(MRJob):
    def words(self, _, line):
        self.increment_counter("test", "lines")
        for word in line.split():
            yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def invert(self, word, counts):
        yield sum(counts), word

    def gather(self, count, words):
        yield count, sorted(words)

    def steps(self):
        return [MRStep(mapper=self.words, combiner=self.add, reducer=self.invert), MRStep(reducer=self.gather)]


if __name__ == "__main__":
    if "-r" not in sys.argv:
        Counts.run()
        sys.exit()
    job = Counts(sys.argv[1:])
    job.set_up_logging(stream=sys.stderr)
    with job.make_runner() as runner:
        runner.run()
        print(sorted(job.parse_output(runner.cat_output())), runner.counters()[0].get("test"))

import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.*;

/** Jobs IN OUT KIND...: runs each KIND of job into OUT/KIND, and prints its counters as it ends and again from its history. */
public class Jobs extends Configured implements Tool {
  public static class Words extends Mapper<LongWritable, Text, Text, LongWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      context.getCounter("test", "lines").increment(1);
      for (String word : line.toString().split(" ")) context.write(new Text(word), new LongWritable(1));
    }
  }

  public static class Sum extends Reducer<Text, LongWritable, Text, LongWritable> {
    @Override
    protected void reduce(Text word, Iterable<LongWritable> counts, Context context) throws IOException, InterruptedException {
      long sum = 0;
      for (LongWritable count : counts) sum += count.get();
      context.write(word, new LongWritable(sum));
    }
  }

  /** The key is the whole line, which is a name and a number. */
  public static class Lines extends Mapper<LongWritable, Text, Text, LongWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
      context.write(line, new LongWritable(number(line)));
    }
  }

  static String name(Object line) { return line.toString().split(" ")[0]; }

  static long number(Object line) { return Long.parseLong(line.toString().split(" ")[1]); }

  public static class ByName extends WritableComparator {
    public ByName() { super(Text.class, true); }

    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) { return name(a).compareTo(name(b)); }
  }

  public static class ThenLargestFirst extends ByName {
    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) {
      int order = super.compare(a, b);
      return order != 0 ? order : Long.compare(number(b), number(a));
    }
  }

  public static class NamePartitioner extends Partitioner<Text, LongWritable> {
    @Override
    public int getPartition(Text line, LongWritable number, int parts) { return Math.floorMod(name(line).hashCode(), parts); }
  }

  public static class Join extends Reducer<Text, LongWritable, Text, Text> {
    @Override
    protected void reduce(Text line, Iterable<LongWritable> numbers, Context context) throws IOException, InterruptedException {
      StringJoiner joined = new StringJoiner(",");
      for (LongWritable number : numbers) joined.add(number.toString());
      context.write(new Text(name(line)), new Text(joined.toString()));
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    for (String kind : Arrays.copyOfRange(args, 2, args.length)) {
      Job job = Job.getInstance(getConf(), kind);
      job.setJarByClass(Jobs.class);
      job.setNumReduceTasks(2);
      job.setOutputKeyClass(Text.class);
      job.setOutputValueClass(LongWritable.class);
      if (kind.equals("wordcount")) {
        job.setMapperClass(Words.class);
        job.setCombinerClass(Sum.class);
        job.setReducerClass(Sum.class);
      } else {
        job.setMapperClass(Lines.class);
        job.setPartitionerClass(NamePartitioner.class);
        job.setSortComparatorClass(ThenLargestFirst.class);
        job.setGroupingComparatorClass(ByName.class);
        job.setReducerClass(Join.class);
      }
      FileInputFormat.addInputPath(job, new Path(args[0]));
      FileOutputFormat.setOutputPath(job, new Path(args[1], kind));
      if (!job.waitForCompletion(true)) throw new IOException(job.getStatus().getFailureInfo());
      System.out.println("job " + job.getJobID());
      print("> " + kind, job);
      if (!getConf().get("mapreduce.jobhistory.address").startsWith("0.0.0.0")) {
        while (org.apache.hadoop.yarn.api.records.YarnApplicationState.FINISHED != state(job)) Thread.sleep(100);
        print("history " + kind, new Cluster(getConf()).getJob(job.getJobID()));
      }
    }
    return 0;
  }

  Object state(Job job) throws Exception {
    try (var yarn = org.apache.hadoop.yarn.client.api.YarnClient.createYarnClient()) {
      yarn.init(getConf());
      yarn.start();
      return yarn.getApplicationReport(TypeConverter.toYarn(job.getJobID()).getAppId()).getYarnApplicationState();
    }
  }

  /** Prints the counters that depend on nothing but the input. */
  static void print(String prefix, Job job) throws Exception {
    for (CounterGroup group : job.getCounters()) {
      for (Counter counter : group) {
        if (group.getName().equals("test") || counter.getName().matches("(MAP|COMBINE|REDUCE|SPILLED|SHUFFLED|MERGED)_(?!.*MEMORY).*|BYTES_.*|FAILED_SHUFFLE")) {
          System.out.println(prefix + " " + counter.getName() + "=" + counter.getValue());
        }
      }
    }
    System.out.println(prefix + " " + job.getJobState() + " with " + job.getTaskReports(TaskType.MAP).length + " maps");
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new org.apache.hadoop.mapred.JobConf(), new Jobs(), args));
  }
}

import java.io.IOException;
import java.util.ArrayList;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Partitioner;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.MultipleInputs;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** examples/join for Apache. A key's last byte puts the customer before its orders. */
public class Join extends Configured implements Tool {
  private static final byte[] CUSTOMER = {0}, ORDER = {1};

  public static class Customers extends Mapper<Text, Text, Text, Text> {
    @Override protected void map(Text id, Text name, Context context) throws IOException, InterruptedException {
      id.append(CUSTOMER, 0, 1);
      context.write(id, name);
    }
  }

  public static class Orders extends Mapper<Text, Text, Text, Text> {
    @Override protected void map(Text order, Text customer, Context context) throws IOException, InterruptedException {
      customer.append(ORDER, 0, 1);
      context.write(customer, order);
    }
  }

  public static class ByCustomer extends Partitioner<Text, Text> {
    @Override public int getPartition(Text key, Text value, int n) {
      return (WritableComparator.hashBytes(key.getBytes(), key.getLength() - 1) & Integer.MAX_VALUE) % n;
    }
  }

  public static class SameCustomer extends Text.Comparator {
    @Override public int compare(byte[] a, int aStart, int aLength, byte[] b, int bStart, int bLength) {
      return super.compare(a, aStart, aLength - 1, b, bStart, bLength - 1);
    }
  }

  public static class Pair extends Reducer<Text, Text, Text, Text> {
    @Override protected void reduce(Text key, Iterable<Text> rows, Context context) throws IOException, InterruptedException {
      var names = new ArrayList<Text>();
      for (Text row : rows) {
        if (key.getBytes()[key.getLength() - 1] == CUSTOMER[0]) names.add(new Text(row));
        else for (Text name : names) context.write(row, name);
      }
    }
  }

  @Override public int run(String[] args) throws Exception {
    Job job = Job.getInstance(getConf(), "join");
    job.setJarByClass(Join.class);
    MultipleInputs.addInputPath(job, new Path(args[0]), KeyValueTextInputFormat.class, Customers.class);
    MultipleInputs.addInputPath(job, new Path(args[1]), KeyValueTextInputFormat.class, Orders.class);
    job.setPartitionerClass(ByCustomer.class);
    job.setGroupingComparatorClass(SameCustomer.class);
    job.setReducerClass(Pair.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    FileOutputFormat.setOutputPath(job, new Path(args[2]));
    return job.waitForCompletion(true) ? 0 : 1;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Join(), args));
  }
}

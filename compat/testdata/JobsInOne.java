import java.nio.file.Files;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.examples.QuasiMonteCarlo;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.MapFile;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.lib.output.MapFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.HashPartitioner;
import org.apache.hadoop.tools.DistCp;
import org.apache.hadoop.util.ToolRunner;

/** Runs the commands in a file on the local job runner, all in one JVM, and fails with the first that does. */
public class JobsInOne {
  public static void main(String[] file) throws Exception {
    for (String line : Files.readAllLines(java.nio.file.Path.of(file[1]))) {
      String[] words = line.split(" "), args = Arrays.copyOfRange(words, 1, words.length);
      var conf = new Configuration();
      conf.addResource(new Path(file[0]));
      conf.set("mapreduce.framework.name", "local");
      boolean passed = switch (words[0]) {
        case "distcp" -> ToolRunner.run(conf, new DistCp(conf, null), args) == 0;
        case "pi" -> ToolRunner.run(conf, new QuasiMonteCarlo(), args) == 0;
        case "write" -> write(conf, new Path(args[0]), Integer.parseInt(args[1]), CompressionType.valueOf(args[2]));
        default -> lookUp(conf, new Path(args[0]), Integer.parseInt(args[1]));
      };
      if (!passed) throw new IllegalStateException(line);
    }
  }

  static Text key(int n) {
    return new Text("%06d".formatted(n));
  }

  static Text value(int n) {
    return new Text((n + ".").repeat(50));
  }

  static boolean write(Configuration conf, Path dir, int count, CompressionType type) throws Exception {
    try (var out = new MapFile.Writer(conf, dir, MapFile.Writer.keyClass(Text.class), MapFile.Writer.valueClass(Text.class), MapFile.Writer.compression(type))) {
      for (int n = 0; n < count; n++) out.append(key(n), value(n));
    }
    return true;
  }

  static boolean lookUp(Configuration conf, Path dir, int count) throws Exception {
    var readers = MapFileOutputFormat.getReaders(dir, conf);
    for (int n = count; n >= 0; n -= 500) {
      var found = MapFileOutputFormat.getEntry(readers, new HashPartitioner<Text, Text>(), key(n), new Text());
      if (n == count ? found != null : !value(n).equals(found)) return false;
    }
    return true;
  }
}

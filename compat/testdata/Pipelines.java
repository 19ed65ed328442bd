import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Pipelines URI: for each line of its input, brings a writer to every stage of a pipeline, says "> poised", and waits for another line,
 * during which the caller kills a node. It then finishes the files, checks them, and says "> whole" with each one's replicas.
 */
public class Pipelines {
  record Stage(int closedAt, int written, boolean flushed) {}

  public static void main(String[] args) throws Exception {
    byte[] data = new byte[6 << 20];
    new Random(1).nextBytes(data);
    Map<String, Stage> stages = new LinkedHashMap<>();
    stages.put("create", new Stage(0, 0, false));
    stages.put("streaming", new Stage(0, 3_000_001, false));
    stages.put("flushed", new Stage(0, 1000, true));
    stages.put("close", new Stage(0, data.length, true));
    stages.put("append", new Stage(700, 700, false));
    stages.put("appending", new Stage(700, 800, true));
    stages.put("large-append", new Stage(2_000_001, 2_000_001, false));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    FileSystem fs = FileSystem.get(java.net.URI.create(args[0]), new Configuration());
    for (String round; (round = input.readLine()) != null; ) {
      Map<String, FSDataOutputStream> writers = new LinkedHashMap<>();
      for (String name : stages.keySet()) {
        Stage stage = stages.get(name);
        Path path = new Path("/" + round + "/" + name);
        FSDataOutputStream out = fs.create(path, (short) 3);
        if (stage.closedAt > 0) {
          out.write(data, 0, stage.closedAt);
          out.close();
          out = fs.append(path);
        }
        out.write(data, stage.closedAt, stage.written - stage.closedAt);
        if (stage.flushed) {
          out.hflush();
          check(fs, path, Arrays.copyOf(data, stage.written));
        }
        writers.put(name, out);
      }
      System.out.println("> poised");
      input.readLine();
      StringBuilder report = new StringBuilder("> whole");
      for (String name : stages.keySet()) {
        Path path = new Path("/" + round + "/" + name);
        int written = stages.get(name).written;
        writers.get(name).write(data, written, data.length - written);
        writers.get(name).close();
        check(fs, path, data);
        report.append(" " + name + "=" + fs.getFileBlockLocations(path, 0, 1)[0].getNames().length);
      }
      System.out.println(report);
    }
  }

  static void check(FileSystem fs, Path path, byte[] want) throws Exception {
    try (FSDataInputStream in = fs.open(path)) {
      if (!Arrays.equals(in.readAllBytes(), want)) {
        throw new AssertionError(path + " differs");
      }
    }
  }
}

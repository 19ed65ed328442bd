import java.net.URI;
import java.util.Arrays;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Creates a file at the given URI and appends to it twice. It prints the settings that matter, and fails on any difference. */
public class DefaultAppend {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    FileSystem fs = FileSystem.get(URI.create(args[0]), conf);
    Path path = new Path(args[0]);
    byte[] data = new byte[200_000];
    new Random(1).nextBytes(data);
    int written = 0;
    for (int end : new int[] {700, 800, data.length}) {
      try (FSDataOutputStream out = written == 0 ? fs.create(path) : fs.append(path)) {
        out.write(data, written, end - written);
      }
      written = end;
      try (FSDataInputStream in = fs.open(path)) {
        if (!Arrays.equals(in.readAllBytes(), Arrays.copyOf(data, written))) {
          throw new AssertionError(path + " differs at length " + written);
        }
      }
    }
    for (String name : new String[] {"enable", "policy", "best-effort"}) {
      System.out.println("> " + name + "=" + conf.get("dfs.client.block.write.replace-datanode-on-failure." + name));
    }
    System.out.println("> replication=" + fs.getFileStatus(path).getReplication());
  }
}

import java.util.Arrays;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Writes with random flushes, syncs and appends under several checksum settings, and reads at random. Fails on any difference. */
public class Streams {
  public static void main(String[] args) throws Exception {
    Random random = new Random(1);
    for (String[] checksum : new String[][] {{"CRC32C", "512"}, {"CRC32", "100"}, {"CRC32C", "4096"}}) {
      Configuration conf = new Configuration();
      conf.set("dfs.checksum.type", checksum[0]);
      conf.set("dfs.bytes-per-checksum", checksum[1]);
      try (FileSystem fs = FileSystem.newInstance(conf)) {
        Path path = new Path("/streams/" + checksum[0] + "-" + checksum[1]);
        byte[] data = new byte[5_000_003];
        random.nextBytes(data);
        FSDataOutputStream out = fs.create(path, true, 4096, (short) 3, 2_048_000);
        for (int written = 0; written < data.length; ) {
          int n = Math.min(data.length - written, random.nextInt(1 << random.nextInt(19)));
          out.write(data, written, n);
          written += n;
          int choice = random.nextInt(10);
          if (choice < 3) {
            out.hsync();
          } else if (choice < 7) {
            out.hflush();
          } else if (choice < 8) {
            out.close();
            out = fs.append(path);
          }
          if (choice == 6) {
            check(fs, path, Arrays.copyOf(data, written), random, 2);
          }
        }
        out.close();
        check(fs, path, data, random, 200);
      }
    }
  }

  static void check(FileSystem fs, Path path, byte[] data, Random random, int reads) throws Exception {
    try (FSDataInputStream in = fs.open(path)) {
      boolean same = Arrays.equals(in.readAllBytes(), data);
      for (int i = 0; i < reads && data.length > 0; i++) {
        int offset = random.nextInt(data.length);
        byte[] part = new byte[Math.min(data.length - offset, 1 + random.nextInt(1 << random.nextInt(20)))];
        if (i % 2 == 0) {
          in.readFully(offset, part);
        } else {
          in.seek(offset);
          in.readFully(part);
        }
        same &= Arrays.equals(part, 0, part.length, data, offset, offset + part.length);
      }
      if (!same) {
        throw new AssertionError(path + " differs at length " + data.length);
      }
    }
  }
}

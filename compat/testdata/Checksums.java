import java.util.HexFormat;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileChecksum;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Writes seeded files, and prints "> PATH LENGTH MODE ALGORITHM BYTES" for each checksum. A length of 0 is the whole file. */
public class Checksums {
  public static void main(String[] args) throws Exception {
    record Layout(String type, int chunk, int block, int size) {}
    for (Layout layout : new Layout[] {
        new Layout("CRC32C", 512, 512, 0), new Layout("CRC32C", 512, 512, 512), new Layout("CRC32C", 512, 512, 2500),
        new Layout("CRC32", 100, 1000, 2001), new Layout("CRC32C", 512, 2 << 20, 3_000_001)}) {
      Path path = new Path("/checksums/" + layout.type + "-" + layout.block + "-" + layout.size);
      for (String mode : new String[] {"MD5MD5CRC", "COMPOSITE_CRC"}) {
        Configuration conf = new Configuration();
        conf.set("dfs.checksum.type", layout.type);
        conf.setInt("dfs.bytes-per-checksum", layout.chunk);
        conf.set("dfs.checksum.combine.mode", mode);
        try (FileSystem fs = FileSystem.newInstance(conf)) {
          if (!fs.exists(path)) {
            byte[] data = new byte[layout.size];
            new Random(1).nextBytes(data);
            try (FSDataOutputStream out = fs.create(path, true, 4096, (short) 1, layout.block)) {
              out.write(data);
            }
          }
          for (long length : new long[] {0, 1, layout.block, layout.block + 7, layout.size + 1}) {
            FileChecksum sum = length == 0 ? fs.getFileChecksum(path) : fs.getFileChecksum(path, length);
            String bytes = HexFormat.of().formatHex(sum.getBytes(), 0, sum.getLength());
            System.out.println("> " + path + " " + length + " " + mode + " " + sum.getAlgorithmName() + " " + bytes);
          }
        }
      }
    }
  }
}

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Writes until its input ends, and then reads everything back. No call may fail, and none is repeated here.
 * For each line of input it waits until every writer has made progress, and prints the longest that one took for a call, in ms.
 */
public class Writers {
  interface Call {
    void run() throws IOException;
  }

  static final AtomicLong longest = new AtomicLong();
  static volatile boolean stopping;

  static class Writer extends Thread {
    final FileSystem fs;
    final int number;
    final Random random;
    final List<Integer> lengths = new ArrayList<>();
    volatile long calls;
    FSDataOutputStream out;

    Writer(FileSystem fs, int number) {
      this.fs = fs;
      this.number = number;
      random = new Random(number);
    }

    Path path(String kind, int file) {
      return new Path("/writers/" + number + "/" + kind + file);
    }

    byte[] content(int file, int length) {
      byte[] content = new byte[length];
      new Random(number + 31L * file).nextBytes(content);
      return content;
    }

    void timed(Call call) throws IOException {
      long began = System.nanoTime();
      call.run();
      longest.accumulateAndGet((System.nanoTime() - began) / 1_000_000, Math::max);
      calls++;
    }

    @Override
    public void run() {
      try {
        while (!stopping) {
          writeFile(lengths.size());
        }
      } catch (IOException | InterruptedException e) {
        e.printStackTrace();
        System.exit(1);
      }
    }

    /** Writer 0 keeps a file open as a log does. The others close theirs at once, and append the rest. */
    void writeFile(int file) throws IOException, InterruptedException {
      int pieces = number == 0 ? 20 : 2, size = 1 + random.nextInt(10_000);
      byte[] content = content(file, pieces * size);
      Path draft = path("draft", file);
      timed(() -> out = fs.create(draft, false, 4096, (short) 3, 64 << 10));
      for (int piece = 0; piece < pieces; piece++) {
        int start = piece * size;
        timed(() -> out.write(content, start, size));
        if (number == 0) {
          timed(piece % 2 == 0 ? out::hflush : out::hsync);
        } else if (piece == 0) {
          timed(out::close);
          timed(() -> out = fs.append(draft));
        }
        Thread.sleep(random.nextInt(20));
      }
      timed(out::close);
      timed(() -> {
        if (!fs.rename(draft, path("file", file))) {
          throw new IOException("the rename of " + draft + " was applied twice, or its file was lost");
        }
      });
      lengths.add(content.length);
    }

    void check() throws IOException {
      int listed = fs.listStatus(path("file", 0).getParent()).length;
      if (listed != lengths.size()) {
        throw new IOException("writer " + number + " made " + lengths.size() + " files, and has " + listed);
      }
      for (int file = 0; file < listed; file++) {
        try (FSDataInputStream in = fs.open(path("file", file))) {
          if (!Arrays.equals(in.readAllBytes(), content(file, lengths.get(file)))) {
            throw new IOException(path("file", file) + " is not as it was written");
          }
        }
      }
    }
  }

  public static void main(String[] args) throws Exception {
    List<Writer> writers = new ArrayList<>();
    for (int number = 0; number < 3; number++) {
      writers.add(new Writer(FileSystem.newInstance(new Configuration()), number));
    }
    writers.forEach(Thread::start);
    for (BufferedReader input = new BufferedReader(new InputStreamReader(System.in)); input.readLine() != null; ) {
      long[] before = writers.stream().mapToLong(writer -> writer.calls).toArray();
      for (Writer writer : writers) {
        while (writer.calls < before[writer.number] + 14) {
          Thread.sleep(5);
        }
      }
      System.out.println(longest.getAndSet(0));
    }
    stopping = true;
    int files = 0;
    for (Writer writer : writers) {
      writer.join();
      writer.check();
      files += writer.lengths.size();
    }
    System.out.println(files);
  }
}

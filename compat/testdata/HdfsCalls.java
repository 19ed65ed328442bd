import java.io.IOException;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.security.UserGroupInformation;

/** Prints what the stock client makes of each call: its result, or the class of its exception. */
public class HdfsCalls {
  static final int MIB = 1 << 20;
  static DistributedFileSystem fs;

  interface Action { void run() throws Exception; }

  static void ask(String what, Callable<Object> call) {
    Object outcome;
    try {
      outcome = call.call();
    } catch (RemoteException e) {
      outcome = "remote " + e.getClassName();
    } catch (Exception e) {
      outcome = e.getClass().getName();
    }
    System.out.println("> " + what + ": " + outcome); // the mark sets it apart from the client's log
  }

  static void tell(String what, Action action) { ask(what, () -> { action.run(); return "ok"; }); }

  static Path p(String name) { return new Path("/t/" + name); }

  static void write(FileSystem on, String name, byte[] data) throws IOException {
    try (FSDataOutputStream out = on.create(p(name), false, 4096, (short) 3, MIB)) { out.write(data); }
  }

  static byte[] read(FileSystem on, String name) throws IOException {
    try (FSDataInputStream in = on.open(p(name))) { return in.readAllBytes(); }
  }

  static String describe(FileStatus s) {
    return String.join(" ", s.getPath().getName(), s.isDirectory() ? "dir" : "file", "" + s.getPermission(), s.getGroup(),
        "" + s.getLen(), "" + s.getReplication(), "" + s.getBlockSize());
  }

  static List<String> list(String name) throws IOException {
    return Arrays.stream(fs.listStatus(p(name))).map(HdfsCalls::describe).toList();
  }

  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.setInt("dfs.replication", 3);
    conf.set("fs.permissions.umask-mode", "022");
    fs = (DistributedFileSystem) FileSystem.get(conf);
    fs.mkdirs(p(""));
    bytes();
    names(FileContext.getFileContext(conf));
    writers((DistributedFileSystem) FileSystem.newInstance(conf));
    permissions(UserGroupInformation.createRemoteUser("bob").doAs(
        (java.security.PrivilegedExceptionAction<FileSystem>) () -> FileSystem.newInstance(conf)));
    System.exit(0);
  }

  static void bytes() throws IOException {
    byte[] data = new byte[3 * MIB + 777];
    new Random(1).nextBytes(data);
    for (int size : new int[] {0, 1, 511, 512, 513, 65536, MIB, MIB + 1, data.length}) {
      byte[] part = Arrays.copyOf(data, size);
      ask("write and read " + size, () -> { write(fs, "sizes/" + size, part); return Arrays.equals(read(fs, "sizes/" + size), part); });
    }
    Path big = p("sizes/" + data.length);
    try (FSDataInputStream in = fs.open(big)) {
      for (int at : new int[] {2 * MIB + 5, 3, MIB - 50, data.length - 100}) {
        byte[] sought = new byte[100], positioned = new byte[100];
        in.seek(at);
        in.readFully(sought);
        in.readFully(at, positioned);
        ask("seek to " + at, () -> Arrays.equals(sought, 0, 100, data, at, at + 100) && Arrays.equals(sought, positioned));
      }
      ask("read at the end", in::read);
      tell("seek past the end", () -> in.seek(data.length + 1));
    }
    for (long[] range : new long[][] {{0, Long.MAX_VALUE}, {MIB, 1}, {MIB - 1, 2}, {data.length, 10}}) {
      ask("blocks in " + Arrays.toString(range), () -> Arrays.stream(fs.getFileBlockLocations(big, range[0], range[1]))
          .map(b -> b.getOffset() + "+" + b.getLength()).toList());
    }
    ask("located listing", () -> {
      List<Integer> blocks = new ArrayList<>();
      for (var files = fs.listFiles(p("sizes"), true); files.hasNext(); ) blocks.add(files.next().getBlockLocations().length);
      return blocks;
    });
    ask("summary", () -> fs.getContentSummary(p("sizes")).toString(true).trim().replaceAll(" +", " "));
    ask("has space", () -> fs.getStatus().getRemaining() > 0);
    ask("erasure policy", () -> fs.getErasureCodingPolicy(big));
    ask("encryption zone", () -> fs.getEZForPath(big));
    ask("delegation token", () -> fs.getDelegationToken("renewer"));
  }

  static void names(FileContext context) throws IOException {
    for (String name : List.of("a+b", "a b", "100%", "a%2Bb", "a;b", "a#b", "\u6587")) write(fs, "odd/" + name, name.getBytes("UTF-8"));
    ask("odd names", () -> {
      int same = 0;
      for (FileStatus s : fs.listStatus(p("odd"))) {
        if (new String(read(fs, "odd/" + s.getPath().getName()), "UTF-8").equals(s.getPath().getName())) same++;
      }
      return same;
    });
    for (int i = 0; i < 1100; i++) fs.mkdirs(p("many/" + i));
    ask("long listing", () -> new TreeSet<>(list("many")).size() + " of " + list("many").size());
    for (String name : List.of("n/f", "n/g", "n/full/x")) write(fs, name, new byte[3]);
    fs.mkdirs(p("n/empty"));

    ask("stat missing", () -> fs.getFileStatus(p("missing")));
    ask("stat below a file", () -> fs.getFileStatus(p("n/f/x")));
    ask("list missing", () -> list("missing"));
    ask("list a file", () -> list("n/f"));
    ask("open missing", () -> read(fs, "missing"));
    ask("open a directory", () -> read(fs, "n"));
    ask("summarize missing", () -> fs.getContentSummary(p("missing")));
    ask("mkdirs again", () -> fs.mkdirs(p("n")));
    ask("mkdirs on a file", () -> fs.mkdirs(p("n/f")));
    ask("mkdirs below a file", () -> fs.mkdirs(p("n/f/x/y")));
    ask("mkdir without a parent", () -> fs.mkdir(p("missing/x"), FsPermission.getDefault()));
    ask("mkdirs of a long name", () -> fs.mkdirs(p("x".repeat(256))));
    tell("create again", () -> write(fs, "n/f", new byte[0]));
    tell("create on a directory", () -> fs.create(p("n/empty"), true).close());
    tell("create below a file", () -> write(fs, "n/f/x", new byte[0]));
    tell("create without a parent", () -> fs.createNonRecursive(p("missing/x"), true, 4096, (short) 1, MIB, null).close());
    tell("create with no replicas", () -> fs.create(p("n/none"), (short) 0).close());

    for (String pair : List.of("missing n/x", "n/f n/g", "n/f n/f", "n n/full/x2", "n/f missing/x", "n/f n/g/x", "n/full n/f", "n/full n")) {
      Path from = p(pair.split(" ")[0]), to = p(pair.split(" ")[1]);
      ask("rename " + pair, () -> fs.rename(from, to));
      tell("rename2 " + pair, () -> context.rename(from, to));
    }
    ask("rename into a directory", () -> fs.rename(p("n/g"), p("n/full")));
    tell("overwrite a full directory", () -> context.rename(p("n/empty"), p("n/full"), Options.Rename.OVERWRITE));
    tell("overwrite an empty directory", () -> context.rename(p("n/full"), p("n/empty"), Options.Rename.OVERWRITE));
    tell("overwrite a file", () -> context.rename(p("n/empty/x"), p("n/f"), Options.Rename.OVERWRITE));
    ask("after renames", () -> list("n") + " " + list("n/empty"));
    ask("delete missing", () -> fs.delete(p("missing"), true));
    ask("delete a full directory", () -> fs.delete(p("n"), false));
    ask("delete the root", () -> fs.delete(new Path("/"), true));
    ask("delete a tree", () -> fs.delete(p("many"), true) && !fs.exists(p("many/7")));
    fs.setTimes(p("n/f"), 1000, 2000);
    fs.setTimes(p("n/f"), -1, 3000);
    ask("times", () -> fs.getFileStatus(p("n/f")).getModificationTime() + " " + fs.getFileStatus(p("n/f")).getAccessTime());
  }

  static void writers(DistributedFileSystem other) throws IOException {
    FSDataOutputStream moved = fs.create(p("w/open"));
    moved.write(new byte[1000]);
    moved.hflush();
    ask("read what is flushed", () -> read(other, "w/open").length);
    ask("closed while open", () -> other.isFileClosed(p("w/open")));
    tell("create what is open", () -> write(other, "w/open", new byte[0]));
    other.rename(p("w/open"), p("w/moved"));
    moved.write(1);
    tell("close after a rename", moved::close);
    ask("after close", () -> list("w"));

    FSDataOutputStream deleted = fs.create(p("w/gone/f"));
    other.delete(p("w/gone"), true);
    tell("close after a delete", deleted::close);

    FSDataOutputStream abandoned = fs.create(p("w/abandoned"));
    abandoned.write(new byte[1000]);
    abandoned.hsync();
    ask("recover a lease", () -> {
      other.recoverLease(p("w/abandoned"));
      while (!other.isFileClosed(p("w/abandoned"))) Thread.sleep(100);
      return other.getFileStatus(p("w/abandoned")).getLen() + " " + read(other, "w/abandoned").length;
    });
  }

  static void permissions(FileSystem bob) throws IOException {
    write(fs, "p/private/f", new byte[1]);
    write(fs, "p/sticky/f", new byte[1]);
    fs.setPermission(p("p/private"), new FsPermission((short) 0700));
    fs.setPermission(p("p/sticky"), new FsPermission((short) 01777));
    fs.setPermission(p("p/sticky/f"), new FsPermission((short) 0600));
    ask("bob makes a directory", () -> bob.mkdirs(p("p/bob")));
    ask("bob lists", () -> bob.listStatus(p("p/private")));
    ask("bob searches", () -> bob.getFileStatus(p("p/private/f")));
    ask("bob reads", () -> read(bob, "p/sticky/f"));
    ask("bob deletes", () -> bob.delete(p("p/sticky/f"), false));
    ask("bob renames", () -> bob.rename(p("p/sticky/f"), p("p/sticky/g")));
    tell("bob changes a mode", () -> bob.setPermission(p("p/sticky/f"), FsPermission.getDefault()));
    tell("bob writes", () -> write(bob, "p/sticky/d/own", new byte[1]));
    tell("bob gives away", () -> bob.setOwner(p("p/sticky/d/own"), "carol", null));
    tell("the superuser gives away", () -> fs.setOwner(p("p/sticky/d/own"), null, "staff"));
    ask("bob's files", () -> fs.getFileStatus(p("p/sticky/d/own")).getOwner() + " " + list("p/sticky") + " " + list("p/sticky/d"));
  }
}

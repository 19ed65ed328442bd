import java.io.IOException;
import java.net.URI;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.permission.*;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.ipc.RemoteException;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Differential HYRAX APACHE FIRST_SEED SEEDS STEPS: sends the same random operations to both servers, and compares each
 * result or exception class, and the whole tree. It prints the first difference of each seed, with the steps before it.
 */
public class Differential {
  /** The superuser first. These accounts, and groups of the same names, exist on every Debian. */
  static final String[] USERS = {"root", "daemon", "bin"};
  static final String[] NAMES = {"a", "b", "c"};

  static class Side {
    final Map<String, DistributedFileSystem> clients = new HashMap<>();
    final List<FSDataOutputStream> writers = new ArrayList<>();

    final boolean apache;

    Side(String uri, boolean apache) throws Exception {
      this.apache = apache;
      Configuration conf = new Configuration();
      conf.setInt("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", 2);
      conf.setInt("dfs.client.block.write.locateFollowingBlock.retries", 12);
      for (String user : USERS) {
        PrivilegedExceptionAction<FileSystem> connect = () -> FileSystem.newInstance(URI.create(uri), conf);
        clients.put(user, (DistributedFileSystem) UserGroupInformation.createRemoteUser(user).doAs(connect));
      }
    }

    DistributedFileSystem root() { return clients.get(USERS[0]); }
  }

  interface Action { Object run(DistributedFileSystem fs, Side side) throws Exception; }

  record Step(String name, String arguments, Action action) {}

  record Outcome(String value, String message) {}

  static Outcome attempt(Step step, Side side, String user) {
    try {
      return new Outcome(String.valueOf(step.action.run(side.clients.get(user), side)), "");
    } catch (Exception e) {
      String name = e instanceof RemoteException remote ? "remote " + remote.getClassName() : e.getClass().getName();
      return new Outcome(name, String.valueOf(e.getMessage()).lines().findFirst().orElse(""));
    }
  }

  static String describe(FileStatus s) {
    long time = s.getModificationTime();
    return String.join(" ", s.getPath().toUri().getPath(), s.isDirectory() ? "dir" : s.getLen() + "/" + s.getBlockSize() + "x" + s.getReplication(),
        s.getPermission() + (s.hasAcl() ? "+" : ""), s.getOwner(), s.getGroup(), time < 1_000_000 ? "at " + time : "now");
  }

  static String attributes(Map<String, byte[]> all) {
    var sorted = new TreeMap<String, String>();
    all.forEach((name, value) -> sorted.put(name, Arrays.toString(value)));
    return sorted.toString();
  }

  static void snapshot(DistributedFileSystem fs, FileStatus s, List<String> lines) throws IOException {
    Path p = s.getPath();
    lines.add(describe(s) + " " + fs.getAclStatus(p).getEntries() + attributes(fs.getXAttrs(p))
        + (s.isDirectory() ? fs.getContentSummary(p).toString(true).replaceAll(" +", " ") : fs.isFileClosed(p) ? "" : " open"));
    if (s.isDirectory()) for (FileStatus child : fs.listStatus(p)) snapshot(fs, child, lines);
  }

  static List<String> snapshot(Side side, Path top) throws IOException {
    var lines = new ArrayList<String>();
    snapshot(side.root(), side.root().getFileStatus(top), lines);
    return lines;
  }

  /** Apache closes a file some heartbeats after it is recovered or truncated, and Hyrax at once. */
  static Object closed(Side side, Path p) throws Exception {
    for (int tries = 0; !side.root().isFileClosed(p); tries++) {
      if (tries == 3000) throw new IllegalStateException(p + " stays open");
      Thread.sleep(10);
    }
    return "closed";
  }

  /** Whether a short block would make this client send chunks that do not fit. Apache then corrupts the file, and Hyrax starts a new block. */
  static boolean misleads(Side side, Path p) throws IOException {
    if (!side.root().isFile(p)) return false;
    FileStatus s = side.root().getFileStatus(p);
    BlockLocation[] blocks = side.root().getFileBlockLocations(s, 0, s.getLen());
    long offset = blocks.length == 0 ? 0 : blocks[blocks.length - 1].getOffset();
    return offset % s.getBlockSize() != 0 && (offset % 512 != 0 || s.getLen() % s.getBlockSize() == 0);
  }

  static class Generator {
    final Random random;
    final Path top;
    List<Path> files = List.of(), existing = List.of();

    Generator(long seed, Path top) {
      this.random = new Random(seed);
      this.top = top;
    }

    <T> T pick(List<T> choices) { return choices.get(random.nextInt(choices.size())); }

    Path anyPath() {
      Path p = top;
      for (int depth = 1 + random.nextInt(3); depth > 0; depth--) p = new Path(p, pick(List.of(NAMES)));
      return p;
    }

    Path mostly(List<Path> likely) { return likely.isEmpty() || random.nextInt(6) == 0 ? anyPath() : pick(likely); }

    FsPermission mode() { return new FsPermission(pick(List.of(0777, 0777, 0777, 0775, 0755, 0770, 0711, 0666, 0640, 0500, 01777)).shortValue()); }

    byte[] bytes() {
      byte[] data = new byte[pick(List.of(0, 1, 100, 511, 512, 513, 1024, 1500, 3000))];
      random.nextBytes(data);
      return data;
    }

    List<AclEntry> acl(boolean withRights, boolean whole) {
      var entries = new LinkedHashSet<>(whole ? List.of("user:", "group:", "other:") : List.<String>of());
      for (int n = 1 + random.nextInt(3); n > 0; n--) {
        entries.add((random.nextInt(3) == 0 ? "default:" : "") + pick(List.of("user:", "user:bin", "user:daemon", "group:", "group:bin", "group:daemon", "mask:", "other:")));
      }
      var spec = new StringJoiner(",");
      for (String entry : entries) spec.add(withRights ? entry + ":" + pick(List.of("rwx", "rwx", "r-x", "rw-", "---")) : entry);
      return AclEntry.parseAclSpec(spec.toString(), withRights);
    }

    Step step(String name, Action action, Object... arguments) { return new Step(name, Arrays.toString(arguments).replace(top.toString(), ""), action); }

    Step next() {
      Path fresh = anyPath(), p = mostly(existing), file = mostly(files);
      boolean flag = random.nextBoolean(), keepOpen = random.nextInt(8) == 0;
      FsPermission mode = mode();
      byte[] data = bytes();
      short replication = (short) (1 + random.nextInt(2));
      int number = random.nextInt(1000);
      String attribute = pick(List.of("user.x", "user.x", "user.y", "trusted.t", "system.s"));
      return switch (random.nextInt(36)) {
        case 0, 1, 2 -> step("mkdirs", (fs, side) -> flag ? fs.mkdirs(fresh, new FsPermission((short) (mode.toShort() | 0300))) : fs.mkdir(fresh, mode), fresh, mode, flag);
        case 3, 4, 5, 6, 7 -> {
          long blockSize = pick(List.of(512, 1024, 1024));
          yield step("create", (fs, side) -> write(side, fs.create(fresh, mode, flag, 4096, replication, blockSize, null), data, keepOpen), fresh, mode, flag, replication, blockSize, data.length, keepOpen);
        }
        case 8, 9, 10 -> {
          boolean newBlock = number < 200;
          yield step("append", (fs, side) -> {
            var flags = newBlock || side.apache && misleads(side, file) ? EnumSet.of(CreateFlag.APPEND, CreateFlag.NEW_BLOCK) : EnumSet.of(CreateFlag.APPEND);
            return write(side, fs.append(file, flags, 4096, null), data, keepOpen);
          }, file, newBlock, data.length, keepOpen);
        }
        case 11 -> step("finish", (fs, side) -> side.writers.isEmpty() ? "none" : write(side, side.writers.remove(0), data, false), data.length);
        case 12 -> step("recoverLease", (fs, side) -> { fs.recoverLease(file); return closed(side, file); }, file);
        case 13 -> step("truncate", (fs, side) -> { fs.truncate(file, flag ? number : number / 256 * 512); return closed(side, file); }, file, flag, number);
        case 14 -> {
          Path source = flag ? mostly(files) : new Path(file.getParent(), pick(List.of(NAMES)));
          yield step("concat", (fs, side) -> { fs.concat(file, new Path[] {source}); return "ok"; }, file, source);
        }
        case 15, 16 -> step("read", (fs, side) -> { try (var in = fs.open(file)) { byte[] all = in.readAllBytes(); return all.length + " " + Arrays.hashCode(all); } }, file);
        case 17 -> step("checksum", (fs, side) -> side.root().exists(file) && side.root().isFile(file) && !side.root().isFileClosed(file) ? "open" : fs.getFileChecksum(file), file);
        case 18 -> step("rename", (fs, side) -> fs.rename(p, fresh), p, fresh);
        case 19 -> step("rename2", (fs, side) -> { fs.rename(p, fresh, flag ? Options.Rename.OVERWRITE : Options.Rename.NONE); return "ok"; }, p, fresh, flag);
        case 20 -> step("delete", (fs, side) -> fs.delete(p, flag), p, flag);
        case 21 -> step("chmod", (fs, side) -> { fs.setPermission(p, mode); return "ok"; }, p, mode);
        case 22 -> {
          String owner = flag ? pick(List.of(USERS)) : null, group = pick(List.of(USERS));
          yield step("chown", (fs, side) -> { fs.setOwner(p, owner, group); return "ok"; }, p, owner, group);
        }
        case 23 -> step("setTimes", (fs, side) -> { fs.setTimes(p, flag ? number : -1, -1); return "ok"; }, p, flag, number);
        case 24 -> step("setrep", (fs, side) -> fs.setReplication(file, replication), file, replication);
        case 25, 26 -> {
          var entries = acl(true, flag && number < 800);
          yield step("setfacl", (fs, side) -> { if (flag) fs.setAcl(p, entries); else fs.modifyAclEntries(p, entries); return "ok"; }, p, flag, entries);
        }
        case 27 -> {
          var entries = acl(false, false);
          yield step("removeAcl", (fs, side) -> { if (flag) fs.removeAclEntries(p, entries); else if (number < 500) fs.removeAcl(p); else fs.removeDefaultAcl(p); return "ok"; }, p, flag, number, entries);
        }
        case 28 -> {
          var flags = pick(List.of(EnumSet.of(XAttrSetFlag.CREATE), EnumSet.of(XAttrSetFlag.REPLACE), EnumSet.allOf(XAttrSetFlag.class)));
          yield step("setXAttr", (fs, side) -> { fs.setXAttr(p, attribute, flag ? Arrays.copyOf(data, number % 3) : null, flags); return "ok"; }, p, attribute, flags);
        }
        case 29 -> step("xattr", (fs, side) -> { if (flag) return attributes(fs.getXAttrs(p, List.of(attribute))); fs.removeXAttr(p, attribute); return "ok"; }, p, attribute, flag);
        case 30 -> step("listXAttrs", (fs, side) -> new TreeSet<>(fs.listXAttrs(p)), p);
        case 31 -> {
          long names = pick(List.of(-1L, Long.MAX_VALUE, 2L, 4L)), space = pick(List.of(-1L, -1L, Long.MAX_VALUE, 1500L, 5000L));
          yield step("setQuota", (fs, side) -> { fs.setQuota(p, names, space); return "ok"; }, p, names, space);
        }
        case 32 -> step("count", (fs, side) -> flag ? fs.getContentSummary(p) : fs.getQuotaUsage(p), p, flag);
        case 33 -> step("list", (fs, side) -> Arrays.stream(fs.listStatus(p)).map(Differential::describe).toList(), p);
        case 34 -> step("stat", (fs, side) -> flag ? describe(fs.getFileStatus(p)) : fs.getAclStatus(p), p, flag);
        default -> step("access", (fs, side) -> { fs.access(p, FsAction.values()[number % 8]); return "ok"; }, p, number % 8);
      };
    }

    void survey(DistributedFileSystem fs) throws IOException {
      files = new ArrayList<>();
      existing = new ArrayList<>();
      for (var pending = new ArrayDeque<>(List.of(top)); !pending.isEmpty(); ) {
        for (FileStatus s : fs.listStatus(pending.pop())) {
          Path p = new Path(s.getPath().toUri().getPath());
          existing.add(p);
          (s.isFile() ? files : pending).add(p);
        }
      }
    }
  }

  static Object write(Side side, FSDataOutputStream out, byte[] data, boolean keepOpen) throws IOException {
    // A stream reports its first failure from whichever call notices, so they all count as one.
    out.write(data);
    if (keepOpen) {
      out.hsync();
      side.writers.add(out);
    } else {
      out.close();
    }
    return "ok";
  }

  /** The differences that docs/hdfs.md lists. Hyrax has changed nothing in these cases, and Apache is then not asked. */
  static boolean intended(Step step, Outcome ours) {
    boolean replaces = List.of("create", "rename2", "concat").contains(step.name);
    boolean makesParents = List.of("create", "mkdirs").contains(step.name);
    return replaces && ours.message.contains("sticky bit") || makesParents && ours.value.contains("NSQuotaExceeded");
  }

  static boolean agree(Step step, Outcome ours, Outcome theirs) {
    boolean belowAFile = theirs.value.endsWith("AccessControlException") && theirs.message.contains("(is not a directory)");
    boolean hidden = ours.message.contains("access=EXECUTE") && theirs.value.endsWith("FileNotFoundException") && List.of("read", "checksum").contains(step.name);
    // Apache's error depends on whether it has deleted the replica yet. Hyrax lets a recovered file be closed if it has every byte.
    boolean overtaken = step.name.equals("finish") && (theirs.message.startsWith("All datanodes") ? ours.value.endsWith("Exception")
        : theirs.value.endsWith("LeaseExpiredException") && ours.value.equals("ok"));
    return ours.value.equals(theirs.value) || hidden || overtaken || belowAFile && (ours.value.equals("false") || ours.value.endsWith("Exception"));
  }

  static int compared;

  static boolean run(Side hyrax, Side apache, long seed, int steps) throws Exception {
    Path top = new Path("/differential/" + seed);
    for (Side side : List.of(hyrax, apache)) {
      side.root().mkdirs(top);
      side.root().setPermission(top, new FsPermission((short) 0777));
      side.writers.clear();
    }
    var generator = new Generator(seed, top);
    var history = new ArrayList<String>();
    for (int i = 1; i <= steps; i++) {
      generator.survey(hyrax.root());
      Step step = generator.next();
      String user = generator.pick(List.of(USERS[0], USERS[0], USERS[1], USERS[1], USERS[2])), difference = null;
      Outcome ours = attempt(step, hyrax, user);
      history.add(user + " " + step.name + step.arguments + " -> " + ours.value);
      if (intended(step, ours)) continue;
      Outcome theirs = attempt(step, apache, user);
      if (step.name.equals("truncate") && theirs.value.endsWith("DSQuotaExceededException")) return true; // the trees now differ
      compared++;
      if (!agree(step, ours, theirs)) {
        difference = "  Hyrax:  " + ours + "\n  Apache: " + theirs;
      } else if (i % 5 == 0) {
        List<String> a = snapshot(hyrax, top), b = snapshot(apache, top), common = new ArrayList<>(a);
        common.retainAll(b);
        if (!a.equals(b)) {
          a.removeAll(common);
          b.removeAll(common);
          difference = "  Hyrax has:  " + a + "\n  Apache has: " + b;
        }
      }
      if (difference != null) {
        System.out.printf("DIFFERENCE in seed %d, step %d:%n    %s%n%s%n", seed, i, String.join("\n    ", history.subList(Math.max(0, i - 5), i)), difference);
        return false;
      }
    }
    return true;
  }

  public static void main(String[] args) throws Exception {
    Side hyrax = new Side(args[0], false), apache = new Side(args[1], true);
    long first = Long.parseLong(args[2]), differing = 0;
    for (long seed = first; seed < first + Long.parseLong(args[3]); seed++) {
      if (!run(hyrax, apache, seed, Integer.parseInt(args[4]))) differing++;
    }
    System.out.printf("%d operations compared, %d seeds differ%n", compared, differing);
    System.exit(0);
  }
}

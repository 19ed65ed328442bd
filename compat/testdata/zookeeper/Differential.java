import java.util.*;
import java.util.concurrent.*;
import org.apache.zookeeper.*;
import org.apache.zookeeper.Watcher.WatcherType;
import org.apache.zookeeper.data.*;

/** Differential HOST HOST SEED COUNT: makes the same random calls on two empty servers, and compares every reply and event. */
public class Differential {
  static final int SESSIONS = 3, ROUND = 2000;

  /** One server's clients. Each side draws the same numbers, so long as the servers agree. */
  static final class Side implements Callable<List<String>> {
    final String host;
    final Random random;
    final ZooKeeper[] sessions = new ZooKeeper[SESSIONS];
    final List<List<String>> events = new ArrayList<>();
    final List<Watcher> watchers = new ArrayList<>();
    final Map<Long, Integer> sessionNumbers = new HashMap<>(Map.of(0L, 0));
    final List<String> made = new ArrayList<>();
    List<String> log;
    String root;
    int rounds;

    Side(String host, long seed) throws Exception {
      this.host = host;
      random = new Random(seed);
      for (int i = 0; i < SESSIONS; i++) {
        List<String> heard = Collections.synchronizedList(new ArrayList<>());
        events.add(heard);
        watchers.add(e -> {
          if (e.getPath() != null) heard.add(e.getZxid() + " " + e.getType() + " " + e.getPath());
        });
        connect(i);
      }
    }

    void connect(int i) throws Exception {
      ZooKeeper zk = sessions[i] = new ZooKeeper(host, 30_000, watchers.get(i));
      if (i > 0) zk.addAuthInfo("digest", ("user" + i + ":secret").getBytes());
      zk.exists("/", false);
      sessionNumbers.put(zk.getSessionId(), sessionNumbers.size());
    }

    /** A round has its own subtree, so that locked nodes do not pile up. Every other one has a quota. */
    public List<String> call() throws Exception {
      log = new ArrayList<>();
      made.clear();
      root = "/r" + rounds++;
      String quota = "/zookeeper/quota" + root;
      for (String path : List.of(root, root + "/a")) sessions[0].create(path, new byte[3], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
      if (rounds % 2 == 0) {
        for (String path : List.of(quota, quota + "/zookeeper_limits", quota + "/zookeeper_stats")) {
          sessions[0].create(path, "count=5,bytes=-1".getBytes(), ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        }
      }
      for (int n = 0; n < ROUND; n++) {
        StringBuilder line = new StringBuilder();
        try {
          Object reply = step(random.nextInt(SESSIONS), line);
          line.append(" = ").append(show(reply));
        } catch (KeeperException e) {
          line.append(" fails ").append(e.code()).append(show(e.getResults()));
        }
        log.add(line.toString());
        if (n % 20 == 19) collectEvents();
      }
      if (rounds % 2 == 0) log.add("quota " + new String(sessions[0].getData(quota + "/zookeeper_stats", false, null)));
      return log;
    }

    /** A callback runs after every earlier event. The nodes of an ended session go in no set order, under one zxid. */
    void collectEvents() throws Exception {
      CountDownLatch passed = new CountDownLatch(SESSIONS);
      for (ZooKeeper zk : sessions) zk.sync("/", (code, path, context) -> passed.countDown(), null);
      passed.await();
      for (List<String> heard : events) {
        if (ended) Collections.sort(heard);
        log.add("events " + heard);
        heard.clear();
      }
      ended = false;
    }

    boolean ended;

    @SafeVarargs
    final <T> T pick(T... choices) {
      return choices[random.nextInt(choices.length)];
    }

    String path() {
      if (random.nextInt(40) == 0) return pick("/", root, "/zookeeper", "/zookeeper/config", "/zookeeper/quota");
      if (random.nextInt(6) == 0 && !made.isEmpty()) return made.get(made.size() - 1 - random.nextInt(Math.min(made.size(), 10)));
      return pathOfDepth(1 + random.nextInt(3));
    }

    String pathOfDepth(int depth) {
      return depth == 0 ? root : pathOfDepth(depth - 1) + pick("/a", "/a", "/b", "/a-é");
    }

    /** No call may lock the nodes that every round needs. */
    String ownPath() {
      String path = path();
      return path.startsWith(root + "/") ? path : root + "/a";
    }

    byte[] data() {
      byte[] data = pick(null, new byte[0], new byte[5], new byte[5], new byte[512], new byte[513], new byte[3000]);
      if (data != null) random.nextBytes(data);
      return data;
    }

    int version() {
      return pick(-1, -1, -1, 0, 0, 1, 2);
    }

    List<ACL> acl() throws Exception {
      List<ACL> list = new ArrayList<>();
      if (random.nextInt(5) > 0) return ZooDefs.Ids.OPEN_ACL_UNSAFE;
      for (int n = 1 + random.nextInt(3); n > 0; n--) {
        String digest = org.apache.zookeeper.server.auth.DigestAuthenticationProvider.generateDigest("user1:secret");
        list.add(new ACL(pick(31, 31, random.nextInt(32)), pick(ZooDefs.Ids.ANYONE_ID_UNSAFE, ZooDefs.Ids.AUTH_IDS, new Id("digest", digest), new Id("digest", digest),
            new Id("ip", "127.0.0.0/8"), new Id("ip", "10.0.0.1"), new Id("sasl", "bob"),
            pick(new Id("ip", "10.0.0.0/40"), new Id("digest", "bare"), new Id("world", "all"), new Id("odd", "x")))));
      }
      return list;
    }

    /** Each server sweeps by its own clock, so containers get no children and TTLs are long. */
    Op create() throws Exception {
      CreateMode mode = random.nextBoolean() ? CreateMode.PERSISTENT : pick(CreateMode.values());
      String path = mode.isContainer() ? pathOfDepth(3) : pathOfDepth(1 + random.nextInt(3));
      if (mode.isTTL()) return Op.create(path, data(), acl(), mode, 100_000_000);
      return random.nextBoolean() ? Op.create(path, data(), acl(), mode) : Op.create(path, data(), CreateOptions.newBuilder(acl(), mode).build());
    }

    Object step(int i, StringBuilder line) throws Exception {
      ZooKeeper zk = sessions[i];
      String path = path();
      boolean watch = random.nextBoolean();
      Stat stat = new Stat();
      int choice = random.nextInt(1000);
      line.append("session ").append(i).append(" choice ").append(choice).append(' ').append(path);
      if (choice < 200) {
        CreateMode mode = random.nextBoolean() ? CreateMode.PERSISTENT : pick(CreateMode.values());
        path = pathOfDepth(mode.isContainer() ? 3 : 1 + random.nextInt(3));
        line.append(" create ").append(path).append(' ').append(mode);
        made.add(mode.isTTL() ? zk.create(path, data(), acl(), mode, stat, 100_000_000) : watch ? zk.create(path, data(), acl(), mode, stat) : zk.create(path, data(), acl(), mode));
        return List.of(made.getLast(), stat);
      } else if (choice < 350) {
        zk.delete(path.equals(root) ? root + "/a" : path, version());
        return "deleted";
      } else if (choice < 450) {
        return zk.setData(path, data(), version());
      } else if (choice < 490) {
        return zk.setACL(ownPath(), acl(), version());
      } else if (choice < 570) {
        return zk.exists(path, watch);
      } else if (choice < 650) {
        return Arrays.asList(zk.getData(path, watch, stat), stat);
      } else if (choice < 700) {
        return new TreeSet<>(zk.getChildren(path, watch));
      } else if (choice < 740) {
        return List.of(new TreeSet<>(zk.getChildren(path, watch, stat)), stat);
      } else if (choice < 780) {
        return List.of(zk.getACL(path, stat), stat);
      } else if (choice < 870) {
        List<Op> ops = new ArrayList<>();
        for (int n = random.nextInt(4); n >= 0; n--) {
          ops.add(pick(create(), create(), Op.delete(ownPath(), version()), Op.setData(path(), data(), version()), Op.check(path(), version())));
          line.append(" [").append(ops.getLast().getType()).append(' ').append(ops.getLast().getPath()).append(']');
        }
        return zk.multi(ops);
      } else if (choice < 900) {
        return zk.multi(List.of(Op.getData(path), Op.getChildren(path()), Op.getData(path())));
      } else if (choice < 915) {
        return new TreeSet<>(zk.getEphemerals(path));
      } else if (choice < 935) {
        return zk.getAllChildrenNumber(path);
      } else if (choice < 950) {
        zk.addWatch(path, pick(AddWatchMode.values()));
        return "watching";
      } else if (choice < 990) {
        collectEvents(); // the client must know of the same watches as its server
        zk.removeAllWatches(path, pick(WatcherType.values()), false);
        return "removed";
      } else if (choice < 998) {
        return new TreeSet<>(zk.whoAmI().stream().map(who -> who.getAuthScheme() + " " + who.getUser()).toList());
      }
      collectEvents();
      zk.close();
      connect(i);
      ended = true;
      collectEvents();
      return "reconnected";
    }

    String show(Object value) {
      return switch (value) {
        case null -> "null";
        case byte[] data -> data.length + " bytes #" + Arrays.hashCode(data);
        case Stat s -> List.of(s.getCzxid(), s.getMzxid(), s.getPzxid(), s.getVersion(), s.getCversion(), s.getAversion(), s.getDataLength(),
            s.getNumChildren(), sessionNumbers.get(s.getEphemeralOwner()), s.getCtime() > 0, s.getMtime() >= s.getCtime()).toString();
        case Collection<?> all -> all.stream().map(this::show).toList().toString();
        case OpResult.CreateResult r -> r.getType() + " " + r.getPath() + show(r.getStat());
        case OpResult.SetDataResult r -> show(r.getStat());
        case OpResult.GetDataResult r -> show(r.getData()) + show(r.getStat());
        case OpResult.GetChildrenResult r -> show(new TreeSet<>(r.getChildren()));
        case OpResult.ErrorResult r -> "error " + r.getErr();
        case OpResult r -> "done " + r.getType();
        default -> value.toString().strip();
      };
    }
  }

  public static void main(String[] args) throws Exception {
    long seed = Long.parseLong(args[2]);
    List<Side> sides = List.of(new Side(args[0], seed), new Side(args[1], seed));
    int calls = 0, failures = 0, events = 0;
    try (ExecutorService pool = Executors.newFixedThreadPool(2)) {
      for (; calls < Integer.parseInt(args[3]); calls += ROUND) {
        List<Future<List<String>>> logs = pool.invokeAll(sides);
        List<String> ours = logs.get(0).get(), theirs = logs.get(1).get();
        for (int i = 0; i < ours.size(); i++) {
          if (!ours.get(i).equals(theirs.get(i))) {
            System.out.println(String.join("\n", ours.subList(Math.max(i - 25, 0), i)));
            System.out.printf("in the round after call %d%n%s: %s%n%s: %s%n", calls, args[0], ours.get(i), args[1], theirs.get(i));
            System.exit(0);
          }
          failures += ours.get(i).contains(" fails ") ? 1 : 0;
          events += ours.get(i).split(" Node", -1).length - 1;
        }
      }
    }
    System.out.printf("%d calls, of which %d failed, and %d events: all agree%n", calls, failures, events);
    System.exit(0);
  }
}

import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.cache.*;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.*;

/** Recipes HOST...: Curator's recipes, with a client on each host, and a chroot client. It prints each that passes. */
public class Recipes {
  static final List<CuratorFramework> clients = new ArrayList<>();

  interface Work {
    void run(CuratorFramework client) throws Exception;
  }

  static void onEach(Work work) throws Exception {
    try (ExecutorService pool = Executors.newCachedThreadPool()) {
      List<Callable<Void>> calls = clients.stream().<Callable<Void>>map(client -> () -> {
        work.run(client);
        return null;
      }).toList();
      for (Future<Void> call : pool.invokeAll(calls, 60, TimeUnit.SECONDS)) call.get();
    }
  }

  static void await(String what, Callable<Boolean> holds) throws Exception {
    for (int tries = 0; !holds.call(); tries++) {
      if (tries == 1000) throw new AssertionError(what);
      Thread.sleep(10);
    }
    System.out.println(what);
  }

  public static void main(String[] hosts) throws Exception {
    for (String host : hosts) {
      clients.add(CuratorFrameworkFactory.newClient(host, new RetryNTimes(100, 5)));
      clients.getLast().start();
    }
    CuratorFramework first = clients.getFirst(), last = clients.getLast();

    AtomicInteger holders = new AtomicInteger(), alone = new AtomicInteger();
    onEach(client -> {
      InterProcessMutex lock = new InterProcessMutex(client, "/recipes/lock");
      for (int i = 0; i < 20; i++) {
        lock.acquire();
        holders.incrementAndGet();
        Thread.sleep(1);
        if (holders.getAndDecrement() == 1) alone.incrementAndGet();
        lock.release();
      }
    });
    await("lock", () -> alone.get() == 20 * hosts.length);

    onEach(client -> {
      DistributedAtomicLong counter = new DistributedAtomicLong(client, "/recipes/counter", new RetryNTimes(1000, 1));
      for (int i = 0; i < 20; i++) counter.increment();
    });
    await("atomic long", () -> new DistributedAtomicLong(first, "/recipes/counter", new RetryNTimes(1, 1)).get().postValue() == 20 * hosts.length);

    AtomicInteger arrived = new AtomicInteger(), early = new AtomicInteger();
    onEach(client -> {
      DistributedDoubleBarrier barrier = new DistributedDoubleBarrier(client, "/recipes/barrier", hosts.length);
      Thread.sleep(100L * clients.indexOf(client));
      arrived.incrementAndGet();
      barrier.enter();
      if (arrived.get() < hosts.length) early.incrementAndGet();
      barrier.leave();
    });
    await("barrier", () -> early.get() == 0);

    CuratorCache cache = CuratorCache.build(last, "/recipes/cache");
    cache.start();
    for (String name : List.of("a/x", "a/y", "b")) first.create().creatingParentsIfNeeded().forPath("/recipes/cache/" + name);
    first.delete().forPath("/recipes/cache/a/x");
    first.setData().forPath("/recipes/cache/b", "new".getBytes());
    await("cache", () -> cache.size() == 4 && cache.get("/recipes/cache/b").map(node -> new String(node.getData())).equals(Optional.of("new")));

    ZooKeeper jailed = new ZooKeeper(hosts[0] + "/recipes/cache", 10_000, event -> {});
    CompletableFuture<String> heard = new CompletableFuture<>();
    jailed.exists("/c", event -> heard.complete(event.getPath()));
    String made = jailed.create("/c", null, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
    await("chroot", () -> made.equals("/c") && heard.getNow("").equals("/c") && cache.get("/recipes/cache/c").isPresent());

    try {
      jailed.create("/large", new byte[2 << 20], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
    } catch (KeeperException.BadArgumentsException refused) {
      await("a large node is refused", () -> jailed.exists("/large", false) == null && jailed.exists("/c", false) != null);
    }

    List<LeaderLatch> latches = clients.stream().map(client -> new LeaderLatch(client, "/recipes/latch")).toList();
    for (LeaderLatch latch : latches) {
      latch.start();
      latches.getFirst().await();
    }
    await("one leader", () -> latches.getLast().getParticipants().size() == hosts.length && latches.stream().filter(LeaderLatch::hasLeadership).count() == 1);
    first.getZookeeperClient().getZooKeeper().close();
    await("another leader", () -> latches.stream().skip(1).filter(LeaderLatch::hasLeadership).count() == 1);
    System.exit(0);
  }
}

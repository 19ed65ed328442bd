import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.AMRMClient;
import org.apache.hadoop.yarn.client.api.NMClient;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

// Containers COUNT: an unmanaged master that runs so many containers in turn, each with one resource. For each it prints the
// nanoseconds from its request, and from its startContainer call, until its program has connected to the master.
void main(String[] args) throws Exception {
  var conf = new YarnConfiguration();
  var yarn = YarnClient.createYarnClient();
  yarn.init(conf);
  yarn.start();
  var submission = yarn.createApplication().getApplicationSubmissionContext();
  submission.setUnmanagedAM(true);
  submission.setAMContainerSpec(ContainerLaunchContext.newInstance(null, null, null, null, null, null));
  var id = yarn.submitApplication(submission);
  while (yarn.getAMRMToken(id) == null) {
    Thread.sleep(10);
  }
  var user = UserGroupInformation.getCurrentUser();
  user.addToken(yarn.getAMRMToken(id));

  var files = FileSystem.get(conf);
  var path = files.makeQualified(new Path("/tmp/" + id));
  files.create(path).close();
  var resource = LocalResource.newInstance(URL.fromPath(path), LocalResourceType.FILE, LocalResourceVisibility.APPLICATION, 0, files.getFileStatus(path).getModificationTime());

  var manager = AMRMClient.createAMRMClient();
  var nodes = NMClient.createNMClient();
  for (var client : List.of(manager, nodes)) {
    client.init(conf);
    client.start();
  }
  manager.registerApplicationMaster("localhost", 0, "");
  var listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
  listener.setSoTimeout(60_000);
  var command = List.of("test -f resource && echo >/dev/tcp/127.0.0.1/" + listener.getLocalPort());
  var random = new java.util.Random(1);
  for (int i = 0; i < Integer.parseInt(args[0]); i++) {
    Thread.sleep(random.nextInt(1000)); // so that requests do not fall in step with a node's heartbeat
    var request = new AMRMClient.ContainerRequest(Resource.newInstance(1024, 1), null, null, Priority.newInstance(1));
    long asked = System.nanoTime();
    manager.addContainerRequest(request);
    List<Container> granted;
    while ((granted = manager.allocate(0).getAllocatedContainers()).isEmpty()) {
      Thread.sleep(10);
    }
    manager.removeContainerRequest(request);
    long started = System.nanoTime();
    nodes.startContainer(granted.getFirst(), ContainerLaunchContext.newInstance(Map.of("resource", resource), null, command, null, null, null));
    try (var _ = listener.accept()) {
      long running = System.nanoTime();
      IO.println((running - asked) + " " + (running - started));
    }
    while (manager.allocate(0).getCompletedContainersStatuses().isEmpty()) {
      Thread.sleep(10);
    }
  }
  manager.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "", "");
  System.exit(0);
}

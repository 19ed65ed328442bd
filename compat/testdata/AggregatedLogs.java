import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.client.cli.LogsCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.logaggregation.AggregatedLogFormat;
import org.apache.hadoop.yarn.webapp.util.WebServiceClient;

// AggregatedLogs APP LOCAL_DIR DIR: writes the logs under LOCAL_DIR to DIR with each codec, as a NodeManager does. Then runs `yarn logs` for APP.
void main(String[] args) throws Exception {
  var conf = new YarnConfiguration();
  var user = UserGroupInformation.getCurrentUser();
  for (var codec : List.of("gz", "none")) {
    conf.set(YarnConfiguration.NM_LOG_AGG_COMPRESSION_TYPE, codec);
    try (var writer = new AggregatedLogFormat.LogWriter();
        var found = Files.find(java.nio.file.Path.of(args[1]), 2, (path, _) -> path.getFileName().toString().startsWith("container_"))) {
      writer.initialize(conf, new Path(conf.get("fs.defaultFS") + args[2], codec), user);
      writer.writeApplicationACLs(Map.of());
      writer.writeApplicationOwner(user.getUserName());
      for (var dir : found.sorted().toList()) {
        var id = ContainerId.fromString(dir.getFileName().toString());
        writer.append(new AggregatedLogFormat.LogKey(id), new AggregatedLogFormat.LogValue(List.of(args[1]), id, user.getUserName()));
      }
    }
  }
  // The application never ran, so there is nothing to wait for.
  conf.set(YarnConfiguration.RESOURCEMANAGER_CONNECT_MAX_WAIT_MS, "1");
  conf.set(YarnConfiguration.RESOURCEMANAGER_CONNECT_RETRY_INTERVAL_MS, "1");
  conf.set("ipc.client.connect.max.retries", "0");
  WebServiceClient.initialize(conf);
  var tool = new LogsCLI();
  tool.setConf(conf);
  System.exit(tool.run(new String[] {"-applicationId", args[0]}));
}

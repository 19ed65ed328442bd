import java.util.Arrays;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.webapp.util.WebServiceClient;

/** Runs each argument as a command line of Apache's yarn, all in one JVM, and follows its output with its exit code. */
public class YarnTools {
  public static void main(String[] lines) {
    for (String line : lines) {
      int code;
      try {
        code = run(line.split(" "));
      } catch (Exception e) {
        e.printStackTrace(line.startsWith("logs") ? System.out : System.err); // none of those should fail
        code = 1;
      }
      System.out.println("> exit " + (code & 255));
    }
    System.exit(0);
  }

  static int run(String[] words) throws Exception {
    String[] rest = Arrays.copyOfRange(words, 1, words.length);
    if (words[0].equals("logs")) {
      WebServiceClient.initialize(new YarnConfiguration());
      return ToolRunner.run(new YarnConfiguration(), new LogsCLI(), rest);
    }
    YarnCLI tool = switch (words[0]) {
      case "node" -> new NodeCLI();
      case "queue" -> new QueueCLI();
      default -> new ApplicationCLI();
    };
    tool.setSysOutPrintStream(System.out);
    tool.setSysErrPrintStream(System.err);
    return ToolRunner.run(tool, tool instanceof ApplicationCLI ? ApplicationCLI.preProcessArgs(words) : rest);
  }
}

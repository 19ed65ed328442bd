import java.io.ByteArrayInputStream;
import java.io.PrintStream;
import java.lang.reflect.Constructor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.hdfs.tools.DFSHAAdmin;
import org.apache.hadoop.hdfs.tools.DFSck;
import org.apache.hadoop.hdfs.tools.GetConf;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;
import org.apache.log4j.Level;
import org.apache.log4j.LogManager;

/** ShellScript COMMANDS OUT STDIN: runs each line's tool and tab-separated arguments, and writes OUT/N.out, .err and .code. */
public class ShellScript {
  public static void main(String[] args) throws Exception {
    LogManager.getRootLogger().setLevel(Level.OFF);
    List<String> commands = Files.readAllLines(Path.of(args[0]));
    for (int i = 0; i < commands.size(); i++) {
      String name = args[1] + "/" + i;
      try (PrintStream out = new PrintStream(name + ".out", "UTF-8"); PrintStream err = new PrintStream(name + ".err", "UTF-8")) {
        System.setIn(new ByteArrayInputStream(args[2].getBytes()));
        System.setOut(out);
        System.setErr(err);
        String[] words = commands.get(i).split("\t", -1);
        int code = ToolRunner.run(tool(words[0]), Arrays.copyOfRange(words, 1, words.length));
        Files.writeString(Path.of(name + ".code"), Integer.toString(code & 255));
        FileSystem.closeAll(); // or the next command would keep this one's settings
      }
    }
  }

  static Tool tool(String name) throws Exception {
    Configuration conf = new HdfsConfiguration();
    switch (name) {
      case "dfsadmin":
        return new DFSAdmin(conf);
      case "fsck":
        return new DFSck(conf, System.out);
      case "haadmin":
        DFSHAAdmin haadmin = new DFSHAAdmin();
        haadmin.setConf(conf);
        return haadmin;
      case "getconf":
        Constructor<GetConf> hidden = GetConf.class.getDeclaredConstructor(Configuration.class);
        hidden.setAccessible(true);
        return hidden.newInstance(conf);
      default:
        return new FsShell(conf);
    }
  }
}

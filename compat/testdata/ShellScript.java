import java.io.ByteArrayInputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.util.ToolRunner;
import org.apache.log4j.Level;
import org.apache.log4j.LogManager;

/** ShellScript COMMANDS OUT STDIN: runs each line's tab-separated arguments, and writes OUT/N.out, .err and .code. */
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
        int code = ToolRunner.run(new FsShell(new Configuration()), commands.get(i).split("\t", -1));
        Files.writeString(Path.of(name + ".code"), Integer.toString(code & 255));
        FileSystem.closeAll(); // or the next command would keep this one's settings
      }
    }
  }
}

import java.net.URI;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;

/** TokenClient ADDRESS KIND IDENTIFIER PASSWORD DIR: makes DIR while holding a token, and prints its owner. */
public class TokenClient {
  public static void main(String[] args) throws Exception {
    Base64.Decoder base64 = Base64.getDecoder();
    UserGroupInformation.getCurrentUser()
        .addToken(new Token<>(base64.decode(args[2]), base64.decode(args[3]), new Text(args[1]), new Text(args[0])));
    try (FileSystem fs = FileSystem.get(URI.create("hdfs://" + args[0]), new Configuration())) {
      fs.mkdirs(new Path(args[4]));
      System.out.print(fs.getFileStatus(new Path(args[4])).getOwner());
    }
  }
}

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.Scanner;
import java.util.TreeSet;

/** Runs each line of input on HiveServer2, and answers "done" and the sorted rows of two columns. */
public class Query {
  public static void main(String[] args) throws Exception {
    Class.forName("org.apache.hive.jdbc.HiveDriver");
    try (Connection connection = DriverManager.getConnection("jdbc:hive2://127.0.0.1:10000", "bench", "");
        Statement statement = connection.createStatement()) {
      for (Scanner in = new Scanner(System.in); in.hasNextLine(); ) {
        TreeSet<String> rows = new TreeSet<>();
        if (statement.execute(in.nextLine())) {
          for (ResultSet result = statement.getResultSet(); result.next(); ) {
            rows.add(result.getString(1) + " " + result.getString(2));
          }
        }
        System.out.println("done " + rows);
      }
    }
  }
}

import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** WireFields OUT CLASS...: writes the descriptors of Apache's generated classes, and of all that they import. */
public class WireFields {
  static void add(FileDescriptor file, Set<FileDescriptor> files) {
    for (FileDescriptor dependency : file.getDependencies()) add(dependency, files);
    files.add(file);
  }

  public static void main(String[] args) throws Exception {
    Set<FileDescriptor> files = new LinkedHashSet<>();
    for (String name : Arrays.copyOfRange(args, 1, args.length)) {
      add((FileDescriptor) Class.forName(name).getMethod("getDescriptor").invoke(null), files);
    }
    FileDescriptorSet.Builder set = FileDescriptorSet.newBuilder();
    for (FileDescriptor file : files) set.addFile(file.toProto());
    Files.write(Path.of(args[0]), set.build().toByteArray());
  }
}

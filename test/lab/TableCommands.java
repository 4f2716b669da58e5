import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.mob.MobConstants;
import org.apache.hadoop.hbase.mob.MobUtils;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.visibility.CellVisibility;
import org.apache.hadoop.hbase.security.visibility.VisibilityClient;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Commands of LabClient for single cells and table attributes.
 *
 * <pre>
 * cells TABLE [PRINCIPAL KEYTAB]            all versions as "ROW FAMILY:QUALIFIER TIME VALUE", optionally as another user
 * put-labelled TABLE ROW TIME VALUE LABEL   column a:q with a visibility label, which is created if necessary
 * put-shared TABLE ROW TIME VALUE USER      column a:q with a cell ACL that grants READ
 * put-expiring TABLE ROW TIME VALUE TTL_MS  column a:q with a cell TTL
 * mark TABLE ROW FAMILY:QUALIFIER TIME TYPE a delete marker: Delete, DeleteColumn, DeleteFamily or DeleteFamilyVersion
 * put-wide TABLE ROW COLUMNS VALUE_BYTES    one wide row, then a flush
 * mob-files TABLE                           the names of the MOB files that its cells refer to
 * get-attribute TABLE KEY
 * set-attribute TABLE KEY VALUE
 * </pre>
 */
final class TableCommands {
  static final byte[] FAMILY = Bytes.toBytes("a");

  static Object run(Admin admin, String[] words) throws Exception {
    TableName name = TableName.valueOf(words[1]);
    Connection connection = admin.getConnection();
    switch (words[0]) {
      case "cells" -> { return words.length > 2 ? listCellsAs(admin, name, words[2], words[3]) : listCells(connection, name); }
      case "put-labelled" -> {
        addLabel(connection, words[5]);
        writePut(connection, name, buildPut(words).setCellVisibility(new CellVisibility(words[5])));
      }
      case "put-shared" -> writePut(connection, name, buildPut(words).setACL(words[5], new Permission(Permission.Action.READ)));
      case "put-expiring" -> writePut(connection, name, buildPut(words).setTTL(Long.parseLong(words[5])));
      case "mark" -> writeMarker(connection, name, words);
      case "put-wide" -> {
        Put put = new Put(Bytes.toBytes(words[2]));
        byte[] value = new byte[Integer.parseInt(words[4])];
        Arrays.fill(value, (byte) 'v');
        for (int column = 0; column < Integer.parseInt(words[3]); column++) put.addColumn(FAMILY, Bytes.toBytes(column), value);
        writePut(connection, name, put);
        admin.flush(name);
      }
      case "mob-files" -> { return listMobFiles(connection, name); }
      case "get-attribute" -> { return String.valueOf(admin.getDescriptor(name).getValue(words[2])); }
      case "set-attribute" -> admin.modifyTable(TableDescriptorBuilder.newBuilder(admin.getDescriptor(name)).setValue(words[2], words[3]).build());
      default -> throw new IllegalArgumentException("No such command: " + words[0]);
    }
    return true;
  }

  static void addLabel(Connection connection, String label) throws Exception {
    try {
      VisibilityClient.addLabel(connection, label);
    } catch (Throwable error) {
      throw new Exception(error);
    }
  }

  static Set<String> listMobFiles(Connection connection, TableName name) throws Exception {
    Scan scan = new Scan().readAllVersions();
    scan.setAttribute(MobConstants.MOB_SCAN_RAW, Bytes.toBytes(true));
    Set<String> names = new TreeSet<>();
    try (Table table = connection.getTable(name); ResultScanner scanner = table.getScanner(scan)) {
      for (Result result : scanner) for (Cell cell : result.rawCells()) names.add(MobUtils.getMobFileName(cell));
    }
    return names;
  }

  static Put buildPut(String[] words) {
    return new Put(Bytes.toBytes(words[2])).addColumn(FAMILY, Bytes.toBytes("q"), Long.parseLong(words[3]), Bytes.toBytes(words[4]));
  }

  static void writePut(Connection connection, TableName name, Put put) throws Exception {
    try (Table table = connection.getTable(name)) {
      table.put(put);
    }
  }

  static void writeMarker(Connection connection, TableName name, String[] words) throws Exception {
    String[] column = words[3].split(":", -1);
    byte[] family = Bytes.toBytes(column[0]);
    byte[] qualifier = Bytes.toBytes(column[1]);
    long time = Long.parseLong(words[4]);
    Delete delete = new Delete(Bytes.toBytesBinary(words[2]));
    try (Table table = connection.getTable(name)) {
      table.delete(switch (Cell.Type.valueOf(words[5])) {
        case Delete -> delete.addColumn(family, qualifier, time);
        case DeleteColumn -> delete.addColumns(family, qualifier, time);
        case DeleteFamily -> delete.addFamily(family, time);
        default -> delete.addFamilyVersion(family, time);
      });
    }
  }

  static List<String> listCellsAs(Admin admin, TableName name, String principal, String keytab) throws Exception {
    User user = User.create(UserGroupInformation.loginUserFromKeytabAndReturnUGI(principal, keytab));
    return user.runAs((PrivilegedExceptionAction<List<String>>) () -> {
      try (Connection connection = ConnectionFactory.createConnection(admin.getConfiguration(), user)) {
        return listCells(connection, name);
      }
    });
  }

  static List<String> listCells(Connection connection, TableName name) throws Exception {
    List<String> lines = new ArrayList<>();
    try (Table table = connection.getTable(name); ResultScanner scanner = table.getScanner(new Scan().readAllVersions())) {
      for (Result result : scanner)
        for (Cell cell : result.rawCells())
          lines.add("%s %s:%s %d %s".formatted(Bytes.toString(result.getRow()), Bytes.toString(CellUtil.cloneFamily(cell)),
              Bytes.toString(CellUtil.cloneQualifier(cell)), cell.getTimestamp(), Bytes.toString(CellUtil.cloneValue(cell))));
    }
    return lines;
  }
}

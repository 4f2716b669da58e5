import com.google.gson.Gson;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Scanner;
import java.util.stream.IntStream;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Runs commands through HBase's Java client. Each line of input is one command, and each command prints one line of JSON.
 *
 * <pre>
 * namespace NAME
 * create TABLE [REGIONS=1 [KEY=VALUE...]]   families a and b with those settings, three versions, no compactions
 * put TABLE ROW FAMILY:QUALIFIER TIME VALUE
 * delete TABLE ROW TIME                     a row's cells up to that time
 * load TABLE ROWS [SEED=1 [VALUE_BYTES=50]] one cell per row in each family, then a flush
 * flush|compact|disable|enable|drop TABLE
 * split TABLE ROW
 * merge|move TABLE                          its first two regions; its first region, by closing and opening it
 * enabled TABLE
 * snapshot TABLE NAME
 * delete-snapshot NAME
 * clone NAME TABLE
 * scan TABLE [all|raw]                      rows, cells and sha256, as in ../corpus/README.md
 * tables | snapshots                        their names
 * </pre>
 */
public class LabClient {
  static final List<byte[]> FAMILIES = List.of(Bytes.toBytes("a"), Bytes.toBytes("b"));
  static final int KEY_SPACE = 0x10000;

  public static void main(String[] args) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create()); Admin admin = connection.getAdmin()) {
      for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) System.out.println(new Gson().toJson(answer(admin, lines.nextLine())));
    }
  }

  static Object answer(Admin admin, String command) {
    try {
      return Map.of("result", run(admin, command.trim().split("\\s+")));
    } catch (Exception error) {
      return Map.of("error", error.toString());
    }
  }

  static Object run(Admin admin, String[] words) throws Exception {
    if (WalCommands.NAMES.contains(words[0])) return WalCommands.run(admin, words);
    switch (words[0]) {
      case "namespace" -> admin.createNamespace(NamespaceDescriptor.create(words[1]).build());
      case "create" -> create(admin, TableName.valueOf(words[1]), number(words, 2, 1), List.of(words).subList(Math.min(3, words.length), words.length));
      case "put" -> put(admin, words);
      case "delete" -> delete(admin, words);
      case "enable" -> admin.enableTable(TableName.valueOf(words[1]));
      case "enabled" -> { return admin.isTableEnabled(TableName.valueOf(words[1])); }
      case "split" -> split(admin, TableName.valueOf(words[1]), Bytes.toBytes(words[2]));
      case "merge" -> admin.mergeRegionsAsync(regions(admin, words[1]).stream().limit(2).map(RegionInfo::getRegionName).toArray(byte[][]::new), false).get();
      case "move" -> move(admin, regions(admin, words[1]).get(0).getRegionName());
      case "load" -> load(admin, TableName.valueOf(words[1]), Integer.parseInt(words[2]), number(words, 3, 1), number(words, 4, 50));
      case "flush" -> admin.flush(TableName.valueOf(words[1]));
      case "compact" -> compact(admin, TableName.valueOf(words[1]));
      case "disable" -> admin.disableTable(TableName.valueOf(words[1]));
      case "drop" -> drop(admin, TableName.valueOf(words[1]));
      case "snapshot" -> admin.snapshot(words[2], TableName.valueOf(words[1]));
      case "delete-snapshot" -> admin.deleteSnapshot(words[1]);
      case "clone" -> admin.cloneSnapshot(words[1], TableName.valueOf(words[2]));
      case "scan" -> { return scan(admin, TableName.valueOf(words[1]), words.length > 2 ? words[2] : ""); }
      case "tables" -> { return List.of(admin.listTableNames()).stream().map(TableName::getNameAsString).toList(); }
      case "snapshots" -> { return admin.listSnapshots().stream().map(SnapshotDescription::getName).toList(); }
      case "tool", "families", "probe", "inspect" -> { return RowTools.run(admin, words); }
      case "grant", "revoke", "throttle", "limit-space", "bypass-quotas", "configure", "acl", "metadata" -> { return MetadataCommands.run(admin, words); }
      default -> { return TableCommands.run(admin, words); }
    }
    return true;
  }

  static int number(String[] words, int index, int fallback) {
    return words.length > index ? Integer.parseInt(words[index]) : fallback;
  }

  static void create(Admin admin, TableName table, int regions, List<String> settings) throws Exception {
    TableDescriptorBuilder builder = TableDescriptorBuilder.newBuilder(table).setCompactionEnabled(false);
    for (byte[] name : FAMILIES) {
      ColumnFamilyDescriptorBuilder family = ColumnFamilyDescriptorBuilder.newBuilder(name).setMaxVersions(3);
      for (String setting : settings) family.setValue(setting.split("=")[0], setting.split("=")[1]);
      builder.setColumnFamily(family.build());
    }
    byte[][] splits = IntStream.range(1, regions).mapToObj(i -> Bytes.toBytes("%04x".formatted(i * KEY_SPACE / regions))).toArray(byte[][]::new);
    admin.createTable(builder.build(), regions > 1 ? splits : null);
  }

  /** Row keys depend on the row's number alone, so a load with another seed adds versions to the same rows. */
  static void load(Admin admin, TableName name, int rows, int seed, int valueBytes) throws Exception {
    Random random = new Random(seed);
    List<Put> puts = new ArrayList<>();
    try (Table table = admin.getConnection().getTable(name)) {
      for (int row = 0; row < rows; row++) {
        Put put = new Put(Bytes.toBytes("%04x-%d".formatted(row * 40_503L % KEY_SPACE, row)), 1_700_000_000_000L + seed);
        for (byte[] family : FAMILIES) {
          byte[] value = new byte[valueBytes];
          random.nextBytes(value);
          put.addColumn(family, Bytes.toBytes("q"), value);
        }
        puts.add(put);
        if (puts.size() < 500 && row < rows - 1) continue;
        table.put(puts);
        puts.clear();
      }
    }
    admin.flush(name);
  }

  static void put(Admin admin, String[] words) throws Exception {
    String[] column = words[3].split(":", -1);
    try (Table table = admin.getConnection().getTable(TableName.valueOf(words[1]))) {
      table.put(new Put(Bytes.toBytesBinary(words[2])).addColumn(Bytes.toBytes(column[0]), Bytes.toBytes(column[1]), Long.parseLong(words[4]), Bytes.toBytes(words[5])));
    }
  }

  static void delete(Admin admin, String[] words) throws Exception {
    try (Table table = admin.getConnection().getTable(TableName.valueOf(words[1]))) {
      table.delete(new Delete(Bytes.toBytesBinary(words[2]), Long.parseLong(words[3])));
    }
  }

  static List<RegionInfo> regions(Admin admin, String table) throws Exception {
    return admin.getRegions(TableName.valueOf(table)).stream().sorted().toList();
  }

  static void split(Admin admin, TableName table, byte[] row) throws Exception {
    RegionInfo parent = admin.getRegions(table).stream().filter(region -> region.containsRow(row)).findFirst().orElseThrow();
    admin.splitRegionAsync(parent.getRegionName(), row).get();
  }

  static void move(Admin admin, byte[] region) throws Exception {
    admin.unassign(region);
    Thread.sleep(500);
    admin.assign(region);
  }

  static void compact(Admin admin, TableName table) throws Exception {
    admin.modifyTable(TableDescriptorBuilder.newBuilder(admin.getDescriptor(table)).setCompactionEnabled(true).build());
    admin.majorCompact(table);
    do Thread.sleep(300);
    while (admin.getCompactionState(table) != CompactionState.NONE);
  }

  static void drop(Admin admin, TableName table) throws Exception {
    if (admin.isTableEnabled(table)) admin.disableTable(table);
    admin.deleteTable(table);
  }

  static Object scan(Admin admin, TableName name, String depth) throws Exception {
    Scan scan = new Scan().setRaw(depth.equals("raw"));
    if (!depth.isEmpty()) scan.readAllVersions();
    try (Table table = admin.getConnection().getTable(name)) {
      ScanResult result = ScanResult.drain(table.getScanner(scan));
      return Map.of("rows", result.rows(), "cells", result.cells(), "sha256", result.sha256());
    }
  }
}

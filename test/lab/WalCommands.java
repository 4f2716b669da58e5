import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.replication.ReplicationPeerDescription;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.CommonFSUtils;

/**
 * Commands of LabClient for continuous backup and migration.
 *
 * <pre>
 * start-writers TABLE THREADS PAUSE_MS      puts of distinct rows, until stop-writers
 * stop-writers TABLE                        each attempt: row, startedAt, endedAt, isAcknowledged
 * put-unlogged TABLE ROW TIME VALUE         column a:q with SKIP_WAL
 * put-mixed TABLE ROW TIME VALUE            the same, in one batch with a logged put of ROW-logged
 * increment|append TABLE ROW                column a:n by 1; column a:s by "x"
 * bulk-load TABLE ROW TIME VALUE            column a:q
 * truncate TABLE
 * restore-in-place TABLE SNAPSHOT
 * add-family|drop-family TABLE FAMILY
 * spread TABLE OFFSET                       moves region i to server i + OFFSET, by port and in rotation
 * roll                                      every server's WAL; it returns before the roll
 * servers | peers                           their names
 * remove-peer ID
 * </pre>
 */
final class WalCommands {
  static final List<String> NAMES = List.of("start-writers", "stop-writers", "put-unlogged", "put-mixed", "increment", "append",
      "bulk-load", "truncate", "restore-in-place", "add-family", "drop-family", "spread", "roll", "servers", "peers", "remove-peer");

  record Attempt(String row, long startedAt, long endedAt, boolean isAcknowledged) {}

  record Writers(List<Thread> threads, List<Attempt> attempts) {}

  static final Map<TableName, Writers> writers = new ConcurrentHashMap<>();

  static Object run(Admin admin, String[] words) throws Exception {
    switch (words[0]) {
      case "roll" -> { for (ServerName server : listServers(admin)) admin.rollWALWriter(server); }
      case "servers" -> { return listServers(admin).stream().map(ServerName::getServerName).toList(); }
      case "peers" -> { return admin.listReplicationPeers().stream().map(ReplicationPeerDescription::getPeerId).toList(); }
      case "remove-peer" -> admin.removeReplicationPeer(words[1]);
      default -> {
        try (Table table = admin.getConnection().getTable(TableName.valueOf(words[1]))) {
          return runOnTable(admin, table, words);
        }
      }
    }
    return true;
  }

  static Object runOnTable(Admin admin, Table table, String[] words) throws Exception {
    TableName name = table.getName();
    byte[] family = TableCommands.FAMILY;
    switch (words[0]) {
      case "start-writers" -> startWriters(admin.getConnection(), name, Integer.parseInt(words[2]), Long.parseLong(words[3]));
      case "stop-writers" -> {
        Writers stopped = writers.remove(name);
        for (Thread thread : stopped.threads()) thread.join();
        return stopped.attempts();
      }
      case "put-unlogged" -> table.put(TableCommands.buildPut(words).setDurability(Durability.SKIP_WAL));
      case "put-mixed" -> {
        Put unlogged = TableCommands.buildPut(words).setDurability(Durability.SKIP_WAL);
        words[2] += "-logged";
        table.put(List.of(unlogged, TableCommands.buildPut(words)));
      }
      case "increment" -> table.incrementColumnValue(Bytes.toBytes(words[2]), family, Bytes.toBytes("n"), 1);
      case "append" -> table.append(new Append(Bytes.toBytes(words[2])).addColumn(family, Bytes.toBytes("s"), Bytes.toBytes("x")));
      case "bulk-load" -> bulkLoad(admin, name, words);
      case "truncate" -> {
        admin.disableTable(name);
        admin.truncateTable(name, true);
      }
      case "restore-in-place" -> {
        admin.disableTable(name);
        admin.restoreSnapshot(words[2], false);
        admin.enableTable(name);
      }
      case "add-family" -> admin.addColumnFamily(name, ColumnFamilyDescriptorBuilder.of(words[2]));
      case "drop-family" -> admin.deleteColumnFamily(name, Bytes.toBytes(words[2]));
      default -> {
        List<ServerName> servers = listServers(admin);
        int index = Integer.parseInt(words[2]);
        for (RegionInfo region : LabClient.regions(admin, words[1])) admin.move(region.getEncodedNameAsBytes(), servers.get(index++ % servers.size()));
      }
    }
    return true;
  }

  static List<ServerName> listServers(Admin admin) throws Exception {
    return admin.getRegionServers().stream().sorted(Comparator.comparingInt(ServerName::getPort)).toList();
  }

  static void startWriters(Connection connection, TableName name, int threadCount, long pauseMs) {
    Writers started = new Writers(new ArrayList<>(), new CopyOnWriteArrayList<>());
    writers.put(name, started);
    for (int index = 0; index < threadCount; index++) {
      String suffix = "-%s-".formatted(UUID.randomUUID().toString().substring(0, 8));
      started.threads().add(Thread.ofPlatform().daemon().start(() -> {
        for (long count = 0; writers.get(name) == started; count++) {
          String row = "%04x".formatted(count * 40_503L % LabClient.KEY_SPACE) + suffix + count;
          long startedAt = System.currentTimeMillis();
          boolean isAcknowledged = tryPut(connection, name, row);
          started.attempts().add(new Attempt(row, startedAt, System.currentTimeMillis(), isAcknowledged));
          LockSupport.parkNanos(pauseMs * 1_000_000);
        }
      }));
    }
  }

  static boolean tryPut(Connection connection, TableName name, String row) {
    try {
      TableCommands.writePut(connection, name, new Put(Bytes.toBytes(row)).addColumn(TableCommands.FAMILY, Bytes.toBytes("q"), Bytes.toBytes(row)));
      return true;
    } catch (Exception error) {
      return false;
    }
  }

  static void bulkLoad(Admin admin, TableName name, String[] words) throws Exception {
    var conf = admin.getConfiguration();
    Path directory = new Path(CommonFSUtils.getRootDir(conf), ".lab-" + UUID.randomUUID());
    var factory = HFile.getWriterFactoryNoCache(conf).withPath(directory.getFileSystem(conf), new Path(directory, "a/file"));
    try (HFile.Writer writer = factory.withFileContext(new HFileContextBuilder().build()).create()) {
      writer.append(new KeyValue(Bytes.toBytes(words[2]), TableCommands.FAMILY, Bytes.toBytes("q"), Long.parseLong(words[3]), Bytes.toBytes(words[4])));
    }
    BulkLoadHFiles.create(conf).bulkLoad(name, directory);
  }
}

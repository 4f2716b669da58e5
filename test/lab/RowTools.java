import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.util.BloomFilterFactory;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * More commands of LabClient, for files of rows.
 *
 * <pre>
 * tool CLASS ARGS...                        runs one of HBase's tools, and returns its exit code
 * families TABLE NAME,KEY=VALUE,... ...     creates a table of one region with those families
 * probe TABLE                               how many gets were made, and where they or a reverse scan differ from a scan
 * inspect URL                               an HFile's metadata, as HBase's reader reports it
 * </pre>
 */
final class RowTools {
  static Object run(Admin admin, String[] words) throws Exception {
    String[] rest = Arrays.copyOfRange(words, 2, words.length);
    Configuration conf = new Configuration(admin.getConfiguration());
    return switch (words[0]) {
      case "tool" -> ToolRunner.run(conf, toolOf(Class.forName("org.apache.hadoop.hbase." + words[1]), conf), rest);
      case "families" -> create(admin, TableName.valueOf(words[1]), rest);
      case "probe" -> probe(admin.getConnection().getTable(TableName.valueOf(words[1])));
      default -> inspect(new Path(words[1]), conf);
    };
  }

  static Tool toolOf(Class<?> type, Configuration conf) throws Exception {
    var constructor = type.getConstructors()[0];
    return (Tool) (constructor.getParameterCount() == 0 ? constructor.newInstance() : constructor.newInstance(conf));
  }

  static boolean create(Admin admin, TableName table, String[] families) throws Exception {
    TableDescriptorBuilder builder = TableDescriptorBuilder.newBuilder(table).setCompactionEnabled(false);
    for (String text : families) {
      String[] parts = text.split(",");
      ColumnFamilyDescriptorBuilder family = ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(parts[0])).setMaxVersions(1000);
      for (int i = 1; i < parts.length; i++) {
        String[] setting = parts[i].split("=");
        if (setting[0].contains(".")) family.setConfiguration(setting[0], setting[1]);
        else family.setValue(setting[0], setting[1]);
      }
      builder.setColumnFamily(family.build());
    }
    admin.createTable(builder.build());
    return true;
  }

  /** Gets go through the index and the Bloom filters, and a reverse scan goes from each block to the one before. */
  static Object probe(Table table) throws Exception {
    List<Get> gets = new ArrayList<>();
    List<String> expected = new ArrayList<>();
    List<String> rows = new ArrayList<>();
    for (Result row : table.getScanner(new Scan())) {
      rows.add(describe(row.rawCells()));
      gets.add(new Get(row.getRow()));
      expected.add(describe(row.rawCells()));
      for (Cell cell : row.rawCells()) {
        gets.add(new Get(row.getRow()).addColumn(CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell)));
        expected.add(describe(cell));
      }
    }
    List<String> wrong = new ArrayList<>();
    Result[] answers = table.get(gets);
    for (int i = 0; i < answers.length; i++) if (!describe(answers[i].rawCells()).equals(expected.get(i))) wrong.add(gets.get(i).toString());
    List<String> reversed = new ArrayList<>();
    for (Result row : table.getScanner(new Scan().setReversed(true))) reversed.add(describe(row.rawCells()));
    Collections.reverse(reversed);
    if (!reversed.equals(rows)) wrong.add("the reverse scan");
    return Map.of("gets", gets.size(), "wrong", wrong.stream().limit(5).toList());
  }

  static String describe(Cell... cells) {
    return cells == null ? "" : Arrays.stream(cells).map(cell -> CellUtil.getCellKeyAsString(cell).replaceAll("/seqid=.*", "") + Bytes.hashCode(CellUtil.cloneValue(cell))).toList().toString();
  }

  static Object inspect(Path path, Configuration conf) throws Exception {
    try (HFile.Reader reader = HFile.createReader(path.getFileSystem(conf), path, conf)) {
      var bloom = reader.getGeneralBloomFilterMetadata();
      var index = reader.getDataBlockIndexReader();
      // The index reader's class is not public.
      var seek = java.util.Arrays.stream(((Object) index).getClass().getMethods())
          .filter(method -> method.getName().equals("seekToDataBlock")).findFirst().orElseThrow();
      seek.setAccessible(true);
      var middle = seek.invoke(index, reader.midKey().orElseThrow(), null, false, true, false, reader.getDataBlockEncoding(), reader);
      long middleOffset = ((org.apache.hadoop.hbase.io.hfile.HFileBlock) middle).getOffset();
      var offsets = new java.util.ArrayList<Long>();
      for (long offset = 0; offset <= reader.getTrailer().getLastDataBlockOffset(); ) {
        var block = reader.readBlock(offset, -1, false, true, false, false, null, null);
        if (block.getBlockType().isData()) offsets.add(offset);
        offset += block.getOnDiskSizeWithHeader();
      }
      return Map.of(
          "codec", reader.getTrailer().getCompressionCodec().name(),
          "encoding", reader.getDataBlockEncoding().name(),
          "indexLevels", reader.getTrailer().getNumDataIndexLevels(),
          "cells", reader.getEntries(),
          "dataBlocks", offsets.size(),
          "middleBlock", offsets.indexOf(middleOffset),
          "bloomKeys", bloom == null ? 0 : BloomFilterFactory.createFromMeta(bloom, reader).getKeyCount());
    }
  }
}

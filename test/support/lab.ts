// Real HDFS and HBase on loopback, on the pinned JDK.
// Each lab takes a directory of its own for settings, data and logs, and picks free ports.
export { startHBase } from './lab/hbase.ts';
export { startHdfs } from './lab/hdfs.ts';
export { createJavaTools } from './lab/java.ts';

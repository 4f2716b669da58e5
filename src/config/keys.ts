/** Keys passed to the HDFS store. They override the worker's site files. */
export const HDFS_KEYS =
  /^(dfs\.|fs\.viewfs\.|fs\.defaultFS$|fs\.default\.name$|hadoop\.security\.|hadoop\.rpc\.protection$|ipc\.client\.fallback-to-simple-auth-allowed$|snapferry\.(conf\.dir|tls\.ca|kerberos\.(keytab|ccache))$)/;

/** Keys passed to the S3 store. The other `fs.s3a` keys become a root's `s3` settings. */
export const S3_KEYS = /^fs\.s3a\.(bucket\..+\.)?(proxy\.(host|port|ssl\.enabled)|connection\.timeout|endpoint\.fips)$/;

/** Keys passed to the HBase client. */
export const CLUSTER_KEYS =
  /^(hbase\.(rootdir|snapshot\.working\.dir|masters|client\.(bootstrap\.servers|registry\.impl|netty\.tls\.enabled)|(master|regionserver)\.(port|kerberos\.principal)|(client\.)?zookeeper\.(quorum|property\.clientPort)|security\.authentication|rpc\.protection|io\.compress\.zstd\.codec)|zookeeper\.znode\.parent)$/;

export const SECRET_KEYS = /(access|secret)\.?key|session\.token|password|awsAccessKeyId|credential\.provider\.path/i;

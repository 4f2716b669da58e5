import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.quotas.*;
import org.apache.hadoop.hbase.security.access.GetUserPermissionsRequest;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * Commands of LabClient for permissions, quotas and namespace settings. A SCOPE is TABLE, @NAMESPACE, or * for the cluster.
 *
 * <pre>
 * grant|revoke USER ACTIONS [SCOPE=* [FAMILY [QUALIFIER]]]   ACTIONS as in the shell, such as RW
 * throttle SCOPE THROTTLE_TYPE LIMIT [TIME_UNIT=SECONDS [USER]]   * without a user is every region server
 * limit-space SCOPE BYTES VIOLATION_POLICY
 * bypass-quotas USER
 * configure NAMESPACE KEY VALUE
 * acl SCOPE
 * metadata                                                  all of the above but global grants, as HBase prints them
 * </pre>
 */
final class MetadataCommands {
  static Object run(Admin admin, String[] words) throws Exception {
    switch (words[0]) {
      case "grant" -> admin.grant(buildPermission(words), false);
      case "revoke" -> admin.revoke(buildPermission(words));
      case "throttle" -> admin.setQuota(buildThrottle(words));
      case "limit-space" -> {
        long bytes = Long.parseLong(words[2]);
        var policy = SpaceViolationPolicy.valueOf(words[3]);
        admin.setQuota(words[1].startsWith("@")
            ? QuotaSettingsFactory.limitNamespaceSpace(words[1].substring(1), bytes, policy)
            : QuotaSettingsFactory.limitTableSpace(TableName.valueOf(words[1]), bytes, policy));
      }
      case "bypass-quotas" -> admin.setQuota(QuotaSettingsFactory.bypassGlobals(words[1], true));
      case "configure" -> admin.modifyNamespace(NamespaceDescriptor.create(admin.getNamespaceDescriptor(words[1])).addConfiguration(words[2], words[3]).build());
      case "acl" -> { return listGrants(admin, words[1]); }
      default -> { return listMetadata(admin); }
    }
    return true;
  }

  static UserPermission buildPermission(String[] words) {
    String scope = words.length > 3 ? words[3] : "*";
    var builder = scope.equals("*") ? Permission.newBuilder()
        : scope.startsWith("@") ? Permission.newBuilder(scope.substring(1)) : Permission.newBuilder(TableName.valueOf(scope));
    if (words.length > 4) builder.withFamily(Bytes.toBytes(words[4]));
    if (words.length > 5) builder.withQualifier(Bytes.toBytes(words[5]));
    return new UserPermission(words[1], builder.withActionCodes(Bytes.toBytes(words[2])).build());
  }

  static QuotaSettings buildThrottle(String[] words) {
    String scope = words[1];
    String user = words.length > 5 ? words[5] : null;
    var type = ThrottleType.valueOf(words[2]);
    long limit = Long.parseLong(words[3]);
    var unit = words.length > 4 ? TimeUnit.valueOf(words[4]) : TimeUnit.SECONDS;
    if (scope.equals("*"))
      return user == null ? QuotaSettingsFactory.throttleRegionServer("all", type, limit, unit) : QuotaSettingsFactory.throttleUser(user, type, limit, unit);
    if (scope.startsWith("@"))
      return user == null ? QuotaSettingsFactory.throttleNamespace(scope.substring(1), type, limit, unit, QuotaScope.CLUSTER)
          : QuotaSettingsFactory.throttleUser(user, scope.substring(1), type, limit, unit);
    var table = TableName.valueOf(scope);
    return user == null ? QuotaSettingsFactory.throttleTable(table, type, limit, unit) : QuotaSettingsFactory.throttleUser(user, table, type, limit, unit);
  }

  static Set<String> listGrants(Admin admin, String scope) throws Exception {
    var request = scope.equals("*") ? GetUserPermissionsRequest.newBuilder()
        : scope.startsWith("@") ? GetUserPermissionsRequest.newBuilder(scope.substring(1)) : GetUserPermissionsRequest.newBuilder(TableName.valueOf(scope));
    Set<String> lines = new TreeSet<>();
    for (UserPermission grant : admin.getUserPermissions(request.build())) lines.add(grant.getUser() + " " + grant.getPermission());
    return lines;
  }

  static Set<String> listMetadata(Admin admin) throws Exception {
    Set<String> lines = new TreeSet<>();
    for (NamespaceDescriptor namespace : admin.listNamespaceDescriptors()) {
      lines.add(namespace.toString());
      lines.addAll(listGrants(admin, "@" + namespace.getName()));
    }
    for (TableName table : admin.listTableNames()) lines.addAll(listGrants(admin, table.getNameAsString()));
    for (QuotaSettings quota : admin.getQuota(new QuotaFilter()))
      lines.add("quota user=%s namespace=%s table=%s server=%s: %s".formatted(quota.getUserName(), quota.getNamespace(), quota.getTableName(), quota.getRegionServer(), quota));
    return lines;
  }
}

import java.io.IOException;
import org.apache.hadoop.hbase.client.SnapshotDescription;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.coprocessor.MasterCoprocessorEnvironment;
import org.apache.hadoop.hbase.coprocessor.ObserverContext;
import org.apache.hadoop.hbase.security.access.AccessController;

/**
 * A master coprocessor that, like Apache Ranger, grants rights that are not in hbase:acl, so that HasUserPermissions
 * denies them. It makes the user "ranger" an administrator of snapshots.
 */
public class RangerStub extends AccessController {
  private static boolean isGranted(ObserverContext<?> context) {
    return context.getCaller().map(user -> user.getShortName().equals("ranger")).orElse(false);
  }

  @Override
  public void preGetLocks(ObserverContext<MasterCoprocessorEnvironment> context) throws IOException {
    if (!isGranted(context)) super.preGetLocks(context);
  }

  @Override
  public void preCloneSnapshot(ObserverContext<MasterCoprocessorEnvironment> context, SnapshotDescription snapshot, TableDescriptor table) throws IOException {
    if (!isGranted(context)) super.preCloneSnapshot(context, snapshot, table);
  }

  @Override
  public void preDeleteSnapshot(ObserverContext<MasterCoprocessorEnvironment> context, SnapshotDescription snapshot) throws IOException {
    if (!isGranted(context)) super.preDeleteSnapshot(context, snapshot);
  }
}

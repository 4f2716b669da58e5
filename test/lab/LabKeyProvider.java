import java.security.Key;
import java.util.Arrays;
import javax.crypto.spec.SecretKeySpec;
import org.apache.hadoop.hbase.io.crypto.KeyProvider;
import org.apache.hadoop.hbase.util.Bytes;

/** Serves one master key, which hbase.crypto.keyprovider.parameters gives in hex. */
public class LabKeyProvider implements KeyProvider {
  private Key key;

  @Override
  public void init(String hex) {
    key = new SecretKeySpec(Bytes.fromHex(hex), "AES");
  }

  @Override
  public Key getKey(String alias) {
    return key;
  }

  @Override
  public Key[] getKeys(String[] aliases) {
    return Arrays.stream(aliases).map(this::getKey).toArray(Key[]::new);
  }
}

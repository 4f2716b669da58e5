import java.util.Arrays;

/** Runs a main class and halts when its parent process exits for any reason. Arguments: CLASS ARGS. */
public class ParentWatchdog {
  public static void main(String[] args) throws Exception {
    ProcessHandle parent = ProcessHandle.current().parent().orElseThrow();
    Thread watcher = new Thread(() -> {
      while (ProcessHandle.current().parent().filter(parent::equals).isPresent()) {
        java.util.concurrent.locks.LockSupport.parkNanos(300_000_000L);
      }
      Runtime.getRuntime().halt(1);
    });
    watcher.setDaemon(true);
    watcher.start();
    Class.forName(args[0]).getMethod("main", String[].class).invoke(null, (Object) Arrays.copyOfRange(args, 1, args.length));
  }
}

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;

/** Measures from its creation. The JVM gives CPU time in steps of 10 ms. */
final class Stopwatch {
  private static final OperatingSystemMXBean SYSTEM =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

  private final long cpuStart = SYSTEM.getProcessCpuTime();
  private final long wallStart = System.nanoTime();

  /** Prints the result line of ../README.md. */
  void report(String part, long items) {
    long wall = System.nanoTime() - wallStart;
    long cpu = SYSTEM.getProcessCpuTime() - cpuStart;
    System.out.println(part + " " + items + " " + cpu + " " + wall);
  }
}

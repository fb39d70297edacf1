/** Measures from its creation. */
final class Stopwatch {
  static {
    System.load(System.getProperty("bench.clock"));
  }

  private final long cpuStart = cpuNanoseconds();
  private final long wallStart = System.nanoTime();

  /** In cpu_clock.c. */
  private static native long cpuNanoseconds();

  /** Prints the result line of ../README.md. */
  void report(String part, long items) {
    long wall = System.nanoTime() - wallStart;
    long cpu = cpuNanoseconds() - cpuStart;
    System.out.println(part + " " + items + " " + cpu + " " + wall);
  }
}

// Holds a thread in a known stack, prints that stack as the JVM sees it, and spins until its input ends.
public class Held extends Thread {
    static volatile boolean holding, held;
    static volatile int sink;
    static String mode;

    static class Shape { int sides() { return 3; } }
    static class Square extends Shape { int sides() { return 4; } }
    static Shape shape = new Shape();

    // The options keep this from being inlined.
    static int spin() throws Exception {
        if (!holding) return 1;
        // Its callers were compiled on the assumption that Shape has no subclass.
        if (mode.equals("deoptimized")) Class.forName("Held$Square").getDeclaredConstructor().newInstance();
        held = true;
        while (holding) sink++;
        return 2;
    }

    static int inner() throws Exception {
        return spin() + shape.sides();
    }

    static int middle() throws Exception {
        int before = sink;
        return inner() + before;
    }

    static int outer(int depth) throws Exception {
        if (depth > 0)
            return outer(depth - 1) + 1;
        return middle();
    }

    static native int throughC(int depth);

    public void run() {
        try {
            for (int i = 0; i <= 30000; i++) {
                holding = i == 30000;
                sink = mode.equals("jni") ? throughC(3) : outer(3);
            }
        } catch (Exception e) {
            throw new RuntimeException(e);
        }
    }

    public static void main(String[] arguments) throws Exception {
        mode = arguments[0];
        if (mode.equals("jni")) System.load(arguments[1]);
        Held thread = new Held();
        thread.setName("held");
        thread.setDaemon(true);
        thread.start();
        while (!held) Thread.sleep(10);
        StringBuilder out = new StringBuilder();
        for (StackTraceElement frame : thread.getStackTrace())
            out.append(frame.getClassName()).append('.').append(frame.getMethodName()).append(' ')
                .append(frame.getLineNumber()).append('\n');
        System.out.println(out.append(System.nanoTime()));
        System.in.read();
    }
}

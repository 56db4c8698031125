// Runs one class after another, each the same but for its name, and has each unloaded. So methods
// and their compiled code take the addresses of earlier ones. It prints when each class ran.
import java.nio.charset.StandardCharsets;

public class Churn extends ClassLoader {
    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Churn.class.getResourceAsStream("Work0000.class").readAllBytes();
        String model = new String(bytes, StandardCharsets.ISO_8859_1);
        StringBuilder out = new StringBuilder();
        for (int i = 1; i <= Integer.parseInt(arguments[0]); i++) {
            String name = String.format("Work%04d", i);
            long start = System.nanoTime();
            run(name, model.replace("Work0000", name).getBytes(StandardCharsets.ISO_8859_1));
            out.append(name).append(' ').append(start).append(' ').append(System.nanoTime()).append('\n');
            if (i % 3 == 0) System.gc();
        }
        System.out.print(out);
    }

    static void run(String name, byte[] bytes) throws Exception {
        Class<?> work = new Churn().defineClass(name, bytes, 0, bytes.length);
        java.lang.reflect.Constructor<?> make = work.getDeclaredConstructor();
        make.setAccessible(true);
        ((Runnable) make.newInstance()).run();
    }
}

class Work0000 implements Runnable {
    static int sink;

    static int mix(int x) {
        for (int i = 0; i < 500; i++) x = x * 3 + i ^ (x >> 3);
        return x;
    }

    public void run() {
        for (int i = 0; i < 20000; i++) sink = mix(sink);
    }
}

// Loads new classes for ever, and runs each until it is compiled. It takes the given share of a core.
import java.nio.charset.StandardCharsets;
import java.util.function.IntUnaryOperator;

public class Classes extends ClassLoader {
    public static class Job0000000 implements IntUnaryOperator {
        public int applyAsInt(int n) {
            int x = 1;
            for (int i = 0; i < n; i++)
                x = (x * 31 + i) % 1000003;
            return x;
        }
    }

    // The copy's name is as long as the model's, so the rest of the class file stays as it is.
    IntUnaryOperator copy(byte[] model, int number) throws Exception {
        byte[] bytes = new String(model, StandardCharsets.ISO_8859_1)
            .replace("Job0000000", String.format("Job%07d", number))
            .getBytes(StandardCharsets.ISO_8859_1);
        return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    public static void main(String[] arguments) throws Exception {
        double share = Double.parseDouble(arguments[0]);
        byte[] model = Classes.class.getResourceAsStream("Classes$Job0000000.class").readAllBytes();
        long start = System.currentTimeMillis();
        for (int number = 1;; number++) {
            IntUnaryOperator job = new Classes().copy(model, number);
            for (int i = 0; i < 400; i++)
                job.applyAsInt(10000);
            long used = ProcessHandle.current().info().totalCpuDuration().get().toMillis();
            Thread.sleep(Math.max(0, (long) (used / share) - (System.currentTimeMillis() - start)));
        }
    }
}

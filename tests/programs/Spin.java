// Spends its time in outer > leaf.
public class Spin {
    static int leaf(int x) {
        for (int i = 0; i < 100000; i++) x = x * 3 + i;
        return x;
    }

    static int outer(int x) {
        return leaf(x) + 1;
    }

    public static void main(String[] arguments) {
        int x = 0;
        for (int i = 0; i < 6000; i++) x = outer(x);
        System.out.println(ProcessHandle.current().pid() + " " + x);
    }
}

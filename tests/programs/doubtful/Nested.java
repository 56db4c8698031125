// Spends its time in outer > middle > leaf.
public class Nested {
    static int leaf(int n) {
        int x = 1;
        for (int i = 0; i < n; i++) x = x * 3 + i ^ (x >> 3);
        return x;
    }

    static int middle(int n) { return leaf(n) + 1; }

    static int outer(int n) { return middle(n) + 1; }

    public static void main(String[] words) {
        int total = 0;
        for (long end = System.nanoTime() + 400000000L; System.nanoTime() < end;) total += outer(20000);
        System.out.println(total);
    }
}

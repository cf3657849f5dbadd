package java.lang;

import java.util.List;

/**
 * Advice for HikariCP. ConcurrentBag.borrow() looks for an idle connection. If it finds none, it
 * calls HikariPool.addBagItem() and then waits. Other code calls that method too.
 */
public final class JvmpulseHikari {
    private static final JvmpulseMember BAG = JvmpulseMember.field("hikaricp", "connectionBag");
    private static final JvmpulseMember ENTRIES = JvmpulseMember.field("hikaricp", "sharedList");
    private static final ThreadLocal<Borrower> BORROWER = new ThreadLocal<>();

    private static final class Borrower {
        boolean borrows;
        boolean waits;
    }

    static {
        endWait(); // Links it. Later that could run out of memory, and a wait would never end.
    }

    private JvmpulseHikari() {}

    public static Object borrowing() {
        Borrower borrower = BORROWER.get();
        if (borrower == null) {
            borrower = new Borrower();
            BORROWER.set(borrower);
        }
        borrower.borrows = true;
        return borrower;
    }

    public static void askedForMore(Object pool) {
        Borrower borrower = BORROWER.get();
        if (borrower == null || !borrower.borrows || borrower.waits) {
            return;
        }
        Object bag = BAG.get(pool);
        Object entries = ENTRIES.get(bag);
        if (entries instanceof List) {
            borrower.waits = true;
            beginWait(System.identityHashCode(bag), ((List<?>) entries).size());
        }
    }

    public static void borrowed(Object bag, Object token, Object entry) {
        Borrower borrower = (Borrower) token;
        if (borrower != null) {
            borrower.borrows = false;
            if (borrower.waits) {
                endWait();
                borrower.waits = false;
            }
        }
        if (entry != null) {
            beginLoan(System.identityHashCode(bag), System.identityHashCode(entry));
        }
    }

    public static void givenBack(Object bag, Object entry) {
        endLoan(System.identityHashCode(bag), System.identityHashCode(entry));
    }

    private static native void beginWait(int pool, int connections);

    private static native void endWait();

    private static native void beginLoan(int pool, int connection);

    private static native void endLoan(int pool, int connection);
}

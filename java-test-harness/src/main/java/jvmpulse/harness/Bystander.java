package jvmpulse.harness;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** Does nothing until a line arrives. Given "fill", it first fills the heap. */
public final class Bystander {
    private static final byte[] READY = {'r', 'e', 'a', 'd', 'y', '\n'};
    private static Object[] hoard;

    private Bystander() {}

    public static void main(String[] args) throws IOException {
        InputStream in = System.in;
        OutputStream out = System.out;
        byte[] reply = new byte[1];
        if (args.length > 0 && args[0].equals("fill")) {
            // Buffered streams allocate, and so does the first use of a call.
            in = new FileInputStream(FileDescriptor.in);
            out = new FileOutputStream(FileDescriptor.out);
            out.write(READY, 0, 0);
            in.read(reply, 0, 0);
            fillHeap();
        }
        out.write(READY, 0, READY.length);
        in.read(reply, 0, 1);
        if (hoard != null) {
            hoard = null;
            System.gc();
        }
    }

    private static void fillHeap() {
        int length = 1 << 14;
        while (length > 0) {
            try {
                Object[] next = new Object[length];
                next[0] = hoard;
                hoard = next;
            } catch (OutOfMemoryError full) {
                length /= 16;
            }
        }
    }
}

package jvmpulse.harness;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Arguments: classes, methods in each, classes in each loader. Defines and initialises them, and
 * has each full loader unloaded. Prints how much resident memory grew in the second half.
 */
public final class ManyClasses extends ClassLoader {
    private static final int UTF8 = 1;
    private static final int CLASS = 7;
    private static final int PUBLIC = 0x1;
    private static final int STATIC = 0x8;
    private static final int RETURN = 0xb1;
    /** In the constant pool, which has the methods' names from the last on. */
    private static final int THIS = 2, SUPER = 4, CODE = 5, DESCRIPTOR = 6, FIRST_NAME = 7;

    public static void main(String[] args) throws Exception {
        int classes = Integer.parseInt(args[0]);
        int methods = Integer.parseInt(args[1]);
        int perLoader = Integer.parseInt(args[2]);
        long start = System.nanoTime();
        long halfway = 0;
        ManyClasses loader = new ManyClasses();
        for (int i = 1; i <= classes; i++) {
            byte[] bytes = classFile("Made" + i, methods);
            Class.forName(loader.defineClass(null, bytes, 0, bytes.length).getName(), true, loader);
            if (i % perLoader == 0) {
                loader = new ManyClasses();
                System.gc();
            }
            halfway = i == classes / 2 ? residentBytes() : halfway;
        }
        System.out.println("workNanos=" + (System.nanoTime() - start));
        System.out.println("grownBytes=" + (residentBytes() - halfway));
    }

    private static long residentBytes() throws IOException {
        return 4096
            * Long.parseLong(
                Files.readAllLines(Paths.get("/proc/self/statm")).get(0).split(" ")[1]);
    }

    private static byte[] classFile(String name, int methods) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        shorts(out, 0xcafe, 0xbabe, 0, 52, FIRST_NAME + methods);
        text(out, name);
        out.write(CLASS);
        shorts(out, THIS - 1);
        text(out, "java/lang/Object");
        out.write(CLASS);
        shorts(out, SUPER - 1);
        text(out, "Code");
        text(out, "()V");
        for (int i = 0; i < methods; i++) {
            text(out, "m" + i);
        }
        shorts(out, PUBLIC, THIS, SUPER, 0, 0, methods);
        for (int i = 0; i < methods; i++) {
            // One attribute of 13 bytes: no stack, no locals, and code of one byte.
            shorts(out, PUBLIC | STATIC, FIRST_NAME + i, DESCRIPTOR, 1, CODE, 0, 13, 0, 0, 0, 1);
            out.write(RETURN);
            shorts(out, 0, 0);
        }
        shorts(out, 0);
        return bytes.toByteArray();
    }

    private static void text(DataOutputStream out, String text) throws IOException {
        out.write(UTF8);
        out.writeUTF(text);
    }

    private static void shorts(DataOutputStream out, int... values) throws IOException {
        for (int value : values) {
            out.writeShort(value);
        }
    }
}

package jvmpulse.harness;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Links each class that a file names, without initialising it, and prints how that went. */
public final class Verify {
    private Verify() {}

    public static void main(String[] args) throws IOException {
        StringBuilder verdicts = new StringBuilder();
        for (String name : Files.readAllLines(Paths.get(args[0]))) {
            verdicts.append(name).append(' ').append(verdict(name)).append('\n');
        }
        System.out.print(verdicts);
    }

    private static String verdict(String name) {
        try {
            // HotSpot links, and so verifies, a class before it lists its members.
            Class.forName(name, false, Verify.class.getClassLoader()).getConstructors();
            return "accepted";
        } catch (ClassNotFoundException | LinkageError e) {
            return e.toString().replace('\n', ' ');
        }
    }
}

package jvmpulse.harness.hostile;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/** Takes native memory that is freed at once or by a cleaner, and starts a child process. */
final class OffHeap implements Hazard {
    @Override
    public void round(Random random) throws Exception {
        byte[] plain = new byte[1 + random.nextInt(10_000)];
        byte[] packed = new byte[2 * plain.length + 100];
        byte[] unpacked = new byte[plain.length];
        for (int i = 0; i < 50; i++) {
            random.nextBytes(plain);
            Deflater deflater = new Deflater();
            deflater.setInput(plain);
            deflater.finish();
            Inflater inflater = new Inflater();
            inflater.setInput(packed, 0, deflater.deflate(packed));
            inflater.inflate(unpacked);
            deflater.end();
            inflater.end();
            Hazard.require(Arrays.equals(plain, unpacked), "zlib gives back what it was given");
            ByteBuffer.allocateDirect(plain.length).put(plain);
        }
        Hazard.require(new ProcessBuilder("true").start().waitFor() == 0, "a child process runs");
    }
}

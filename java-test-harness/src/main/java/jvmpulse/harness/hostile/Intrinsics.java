package jvmpulse.harness.hostile;

import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Random;
import java.util.function.LongSupplier;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.SecretKeySpec;

/** Spends its time in stubs, which have no ordinary frames. Each must give one answer twice. */
final class Intrinsics implements Hazard {
    private final byte[] data = new byte[16 * 1024];
    private final MessageDigest[] digests = {MessageDigest.getInstance("MD5"),
        MessageDigest.getInstance("SHA-256"), MessageDigest.getInstance("SHA-512")};
    private final Cipher cipher = Cipher.getInstance("AES");
    private final LongSupplier[] calls = {()
                                              -> checksum(new CRC32()),
        ()
            -> checksum(new Adler32()),
        ()
            -> Arrays.hashCode(data.clone()),
        ()
            -> Arrays.copyOf(digests, 4096).length,
        ()
            -> new BigInteger(Arrays.copyOf(data, 256)).pow(4).bitCount(),
        ()
            -> (long) (1e6 * Math.pow(Math.sin(data[0]), 2) + Math.log(data[1] + 200)),
        () -> Long.signum(System.nanoTime() | 1) * Long.signum(System.currentTimeMillis())};

    Intrinsics() throws Exception {
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "AES"));
    }

    @Override
    public void round(Random random) throws Exception {
        random.nextBytes(data);
        for (int i = 0; i < 200; i++) {
            LongSupplier call = calls[random.nextInt(calls.length)];
            Hazard.require(Math.abs(call.getAsLong() - call.getAsLong()) <= 1, "a stub's result");
        }
        for (MessageDigest digest : digests) {
            Hazard.require(Arrays.equals(digest.digest(data), digest.digest(data)), "a digest");
        }
        Hazard.require(Arrays.equals(cipher.doFinal(data), cipher.doFinal(data)), "a cipher");
    }

    private long checksum(Checksum sum) {
        sum.update(data, 0, data.length);
        return sum.getValue();
    }
}

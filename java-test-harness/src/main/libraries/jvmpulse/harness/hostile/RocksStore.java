package jvmpulse.harness.hostile;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Random;
import org.rocksdb.CompressionType;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksIterator;

/** Opens, fills, compacts and reads a RocksDB, whose own threads allocate and free in C++. */
final class RocksStore implements Hazard {
    private static final String FOLDER = "rocksdb";
    private static final int KEYS = 2000;

    RocksStore() {
        RocksDB.loadLibrary();
    }

    @Override
    public void round(Random random) throws RocksDBException {
        try (Options options = new Options()) {
            options.setCreateIfMissing(true).setWriteBufferSize(256 << 10);
            options.setCompressionType(CompressionType.ZSTD_COMPRESSION);
            try (RocksDB store = RocksDB.open(options, FOLDER)) {
                byte[] value = new byte[1 + random.nextInt(2000)];
                random.nextBytes(value);
                for (int i = 0; i < KEYS; i++) {
                    store.put(ByteBuffer.allocate(4).putInt(i * 7919).array(), value);
                }
                store.compactRange();
                Hazard.require(count(store, value) == KEYS, "RocksDB returns what it was given");
            }
            RocksDB.destroyDB(FOLDER, options);
        }
    }

    private static int count(RocksDB store, byte[] value) {
        int count = 0;
        try (RocksIterator entries = store.newIterator()) {
            for (entries.seekToFirst(); entries.isValid(); entries.next()) {
                count += Arrays.equals(entries.value(), value) ? 1 : 0;
            }
        }
        return count;
    }
}

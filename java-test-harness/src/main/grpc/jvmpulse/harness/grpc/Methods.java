package jvmpulse.harness.grpc;

import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;

/** What the server and the client share. A message is one byte, so no generated code is needed. */
final class Methods {
    static final int USUAL = 0;
    static final int RARE = 1;

    static final MethodDescriptor<Integer, Integer> GET = unary("shop.Orders/Get");
    static final MethodDescriptor<Integer, Integer> LATER = unary("shop.Orders/Later");
    static final MethodDescriptor<Integer, Integer> CHECKED = unary("shop.Orders/Checked");
    static final MethodDescriptor<Integer, Integer> FAIL = unary("shop.Orders/Fail");
    static final MethodDescriptor<Integer, Integer> REFUSE = unary("shop.Orders/Refuse");
    static final MethodDescriptor<Integer, Integer> LIST =
        method("shop.Orders/List", MethodType.SERVER_STREAMING);
    static final MethodDescriptor<Integer, Integer> WATCH =
        method("shop.Orders/Watch", MethodType.SERVER_STREAMING);
    static final MethodDescriptor<Integer, Integer> CHAT =
        method("shop.Orders/Chat", MethodType.BIDI_STREAMING);
    /** Marked as protoc marks its methods. The server has it only in its fallback registry. */
    static final MethodDescriptor<Integer, Integer> GENERATED =
        unary("shop.Added/Get").toBuilder().setSampledToLocalTracing(true).build();

    private Methods() {}

    static MethodDescriptor<Integer, Integer> unary(String name) {
        return method(name, MethodType.UNARY);
    }

    private static MethodDescriptor<Integer, Integer> method(String name, MethodType type) {
        return MethodDescriptor.newBuilder(new OneByte(), new OneByte())
            .setFullMethodName(name)
            .setType(type)
            .build();
    }

    static void sleep(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static final class OneByte implements MethodDescriptor.Marshaller<Integer> {
        @Override
        public InputStream stream(Integer value) {
            return new ByteArrayInputStream(new byte[] {value.byteValue()});
        }

        @Override
        public Integer parse(InputStream stream) {
            try {
                return stream.read();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}

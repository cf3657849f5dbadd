package jvmpulse.harness.grpc;

import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * Usage: OrderClient PORT GETS OTHERS. Calls Get, and each other method, that many times. Prints a
 * line for each call: method, status, the last answer, trace id and nanoseconds.
 */
public final class OrderClient {
    private static final Metadata.Key<String> TRACEPARENT =
        Metadata.Key.of("traceparent", Metadata.ASCII_STRING_MARSHALLER);
    private static ManagedChannel channel;

    private OrderClient() {}

    public static void main(String[] args) throws Exception {
        channel = ManagedChannelBuilder.forAddress("127.0.0.1", Integer.parseInt(args[0]))
                      .usePlaintext()
                      .build();
        call(Methods.REFUSE); // The server loads its classes.
        List<MethodDescriptor<Integer, Integer>> methods = new ArrayList<>();
        for (int i = 0; i < Integer.parseInt(args[2]); i++) {
            methods.add(Methods.LATER);
            methods.add(Methods.CHECKED);
            methods.add(Methods.FAIL);
            methods.add(Methods.LIST);
            methods.add(Methods.WATCH);
            methods.add(Methods.CHAT);
            methods.add(Methods.GENERATED);
            methods.add(Methods.unary("shop.Orders/hunter2-" + i));
            methods.add(Methods.unary("proxied.hunter2/" + i));
        }
        for (int i = 0; i < Integer.parseInt(args[1]); i++) {
            methods.add(Methods.GET);
        }
        ExecutorService threads = Executors.newFixedThreadPool(8);
        try {
            List<Future<?>> calls = new ArrayList<>();
            for (MethodDescriptor<Integer, Integer> method : methods) {
                calls.add(threads.submit(() -> call(method)));
            }
            for (Future<?> call : calls) {
                call.get();
            }
        } finally {
            threads.shutdownNow();
            channel.shutdownNow();
        }
    }

    private static Void call(MethodDescriptor<Integer, Integer> method)
        throws InterruptedException {
        String trace = UUID.randomUUID().toString().replace("-", "");
        Metadata headers = new Metadata();
        headers.put(TRACEPARENT, "00-" + trace + "-00000000000000a1-01");
        BlockingQueue<Object> events = new LinkedBlockingQueue<>();
        ClientCall<Integer, Integer> call = channel.newCall(method, CallOptions.DEFAULT);
        long start = System.nanoTime();
        call.start(new ClientCall.Listener<Integer>() {
            @Override
            public void onMessage(Integer message) {
                events.add(message);
            }

            @Override
            public void onClose(Status status, Metadata trailers) {
                events.add(status);
            }
        }, headers);
        call.request(Integer.MAX_VALUE);
        call.sendMessage(Methods.USUAL);
        if (method == Methods.CHAT) {
            events.take();
            Methods.sleep(100); // No thread of the server works for the call meanwhile.
            call.sendMessage(Methods.USUAL);
        }
        call.halfClose();
        Object answer = null;
        Object event;
        while (!((event = events.take()) instanceof Status)) {
            answer = event;
            if (method == Methods.WATCH) {
                Methods.sleep(100);
                call.cancel("seen enough", null);
            }
        }
        System.out.println(method.getFullMethodName() + " " + ((Status) event).getCode() + " "
            + answer + " " + trace + " " + (System.nanoTime() - start));
        return null;
    }
}

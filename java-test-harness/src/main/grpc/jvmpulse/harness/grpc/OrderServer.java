package jvmpulse.harness.grpc;

import static io.grpc.stub.ServerCalls.asyncBidiStreamingCall;
import static io.grpc.stub.ServerCalls.asyncServerStreamingCall;
import static io.grpc.stub.ServerCalls.asyncUnaryCall;

import io.grpc.HandlerRegistry;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.stub.StreamObserver;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** A gRPC server with each shape of call, which serves until its input ends. */
public final class OrderServer {
    private static final AtomicInteger ORDERS = new AtomicInteger();
    private static final AtomicLong RARE_NANOS = new AtomicLong();

    private OrderServer() {}

    public static void main(String[] args) throws Exception {
        ServerServiceDefinition orders =
            ServerServiceDefinition.builder("shop.Orders")
                .addMethod(Methods.GET, asyncUnaryCall(OrderServer::get))
                .addMethod(Methods.LATER, asyncUnaryCall(OrderServer::later))
                .addMethod(Methods.CHECKED, asyncUnaryCall(OrderServer::answer))
                .addMethod(Methods.FAIL, asyncUnaryCall(OrderServer::fail))
                .addMethod(Methods.REFUSE, asyncUnaryCall(OrderServer::refuse))
                .addMethod(Methods.LIST, asyncServerStreamingCall(OrderServer::list))
                .addMethod(Methods.WATCH, asyncServerStreamingCall(OrderServer::watch))
                .addMethod(Methods.CHAT, asyncBidiStreamingCall(Chat::new))
                .build();
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        Server server = NettyServerBuilder.forAddress(address)
                            .addService(orders)
                            .fallbackHandlerRegistry(new Fallback())
                            .intercept(new TokenCheck())
                            .build()
                            .start();
        System.out.println("port=" + server.getPort() + "\nready");
        while (System.in.read() >= 0) {
        }
        server.shutdown().awaitTermination();
        System.out.println("rarePath=" + RARE_NANOS);
    }

    private static void answer(Integer value, StreamObserver<Integer> replies) {
        replies.onNext(value);
        replies.onCompleted();
    }

    private static void get(Integer request, StreamObserver<Integer> replies) {
        usualPath();
        boolean isRare = ORDERS.incrementAndGet() % 60 == 0;
        if (isRare) {
            rarePath();
        }
        answer(isRare ? Methods.RARE : Methods.USUAL, replies);
    }

    private static void usualPath() {
        Methods.sleep(20);
    }

    private static void rarePath() {
        long start = System.nanoTime();
        Methods.sleep(200);
        RARE_NANOS.addAndGet(System.nanoTime() - start);
    }

    private static void later(Integer request, StreamObserver<Integer> replies) {
        new Thread(() -> handedWork(replies)).start();
    }

    private static void handedWork(StreamObserver<Integer> replies) {
        Methods.sleep(100);
        answer(Methods.USUAL, replies);
    }

    private static void fail(Integer request, StreamObserver<Integer> replies) {
        Methods.sleep(100);
        throw new UnsupportedOperationException("planted");
    }

    private static void refuse(Integer request, StreamObserver<Integer> replies) {
        replies.onError(Status.NOT_FOUND.asException());
    }

    private static void list(Integer request, StreamObserver<Integer> replies) {
        for (int i = 0; i < 2; i++) {
            Methods.sleep(50);
            replies.onNext(i);
        }
        replies.onCompleted();
    }

    /** Never closes the call, so it lasts until the client cancels it. */
    private static void watch(Integer request, StreamObserver<Integer> replies) {
        replies.onNext(request);
    }

    private static final class Chat implements StreamObserver<Integer> {
        private final StreamObserver<Integer> replies;

        Chat(StreamObserver<Integer> replies) {
            this.replies = replies;
        }

        @Override
        public void onNext(Integer message) {
            Methods.sleep(100);
            replies.onNext(message);
        }

        @Override
        public void onCompleted() {
            Methods.sleep(100);
            replies.onCompleted();
        }

        @Override
        public void onError(Throwable error) {}
    }

    private static final class TokenCheck implements ServerInterceptor {
        @Override
        public <Q, A> ServerCall.Listener<Q> interceptCall(
            ServerCall<Q, A> call, Metadata headers, ServerCallHandler<Q, A> next) {
            if (call.getMethodDescriptor() == Methods.CHECKED) {
                Methods.sleep(100);
            }
            return next.startCall(call, headers);
        }
    }

    /** As a proxy does, it makes a method of whatever name a client sends under "proxied.". */
    private static final class Fallback extends HandlerRegistry {
        @Override
        public ServerMethodDefinition<?, ?> lookupMethod(String name, String authority) {
            MethodDescriptor<Integer, Integer> method;
            if (name.equals(Methods.GENERATED.getFullMethodName())) {
                method = Methods.GENERATED;
            } else if (name.startsWith("proxied.")) {
                method = Methods.unary(name);
            } else {
                return null;
            }
            return ServerMethodDefinition.create(method, asyncUnaryCall(OrderServer::answer));
        }
    }
}

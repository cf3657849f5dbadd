package jvmpulse.harness.hostile;

import io.grpc.netty.shaded.io.netty.bootstrap.ServerBootstrap;
import io.grpc.netty.shaded.io.netty.buffer.PooledByteBufAllocator;
import io.grpc.netty.shaded.io.netty.buffer.UnpooledByteBufAllocator;
import io.grpc.netty.shaded.io.netty.channel.Channel;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandlerContext;
import io.grpc.netty.shaded.io.netty.channel.ChannelInboundHandlerAdapter;
import io.grpc.netty.shaded.io.netty.channel.ChannelOption;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.MultiThreadIoEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollIoHandler;
import io.grpc.netty.shaded.io.netty.channel.epoll.EpollServerSocketChannel;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.TimeUnit;

/** Starts Netty on its native transport, and has it echo through pooled or unpooled buffers. */
final class NettyEcho implements Hazard {
    private static final class Echo extends ChannelInboundHandlerAdapter {
        @Override
        public boolean isSharable() {
            return true;
        }

        @Override
        public void channelRead(ChannelHandlerContext context, Object bytes) {
            context.writeAndFlush(bytes);
        }
    }

    /** Loads Netty's classes, which takes minutes once the other hazards keep stopping the JVM. */
    NettyEcho() throws Exception {
        round(new Random(0));
    }

    @Override
    public void round(Random random) throws Exception {
        EventLoopGroup loops = new MultiThreadIoEventLoopGroup(2, EpollIoHandler.newFactory());
        try {
            ServerBootstrap bootstrap = new ServerBootstrap().group(loops).childHandler(new Echo());
            bootstrap.channel(EpollServerSocketChannel.class);
            bootstrap.childOption(ChannelOption.ALLOCATOR,
                random.nextBoolean() ? PooledByteBufAllocator.DEFAULT
                                     : UnpooledByteBufAllocator.DEFAULT);
            Channel server = bootstrap.bind(InetAddress.getLoopbackAddress(), 0).sync().channel();
            exchange((InetSocketAddress) server.localAddress(), random);
        } finally {
            loops.shutdownGracefully(0, 1, TimeUnit.MINUTES).sync();
        }
    }

    private static void exchange(InetSocketAddress server, Random random) throws IOException {
        try (Socket socket = new Socket(server.getAddress(), server.getPort())) {
            socket.setTcpNoDelay(true);
            for (int i = 0; i < 20; i++) {
                byte[] sent = new byte[1 + random.nextInt(100_000)];
                byte[] received = new byte[sent.length];
                random.nextBytes(sent);
                socket.getOutputStream().write(sent);
                new DataInputStream(socket.getInputStream()).readFully(received);
                Hazard.require(Arrays.equals(sent, received), "Netty echoes what it was sent");
            }
        }
    }
}

package jvmpulse.harness;

import io.opentelemetry.javaagent.shaded.io.opentelemetry.context.ThreadLocalContextStorage;
import org.apache.catalina.connector.CoyoteAdapter;
import org.eclipse.jetty.server.HttpChannel;

/** Serves a request with each stand-in, and waits for its input to end. */
public final class UnknownVersions {
    private UnknownVersions() {}

    public static void main(String[] args) throws Exception {
        System.out.println("tomcat=" + new CoyoteAdapter().service("one"));
        System.out.println("tracer=" + new ThreadLocalContextStorage().attach("it"));
        HttpChannel channel = new HttpChannel();
        channel.onRequest("two");
        System.out.println("jetty=" + channel.handle());
        channel.onCompleted();
        while (System.in.read() >= 0) {
        }
    }
}

package jvmpulse.harness.servlets;

import java.beans.Expression;
import java.io.File;
import java.net.InetSocketAddress;
import java.util.List;

/**
 * Usage: Container tomcat|undertow|JETTY_SERVLET_PACKAGE. Serves Site under /site until its input
 * ends. It goes by reflection, so that one source fits every version.
 */
public final class Container {
    private static final String HOST = "127.0.0.1";

    private Container() {}

    public static void main(String[] args) throws Exception {
        Object port = args[0].equals("tomcat") ? tomcat()
            : args[0].equals("undertow")       ? undertow()
                                               : jetty(args[0]);
        System.out.println("port=" + port + "\nready");
        while (System.in.read() >= 0) {
        }
        System.exit(0);
    }

    private static Object tomcat() throws Exception {
        Object tomcat = make("org.apache.catalina.startup.Tomcat");
        call(tomcat, "setPort", 0);
        Object connector = call(tomcat, "getConnector");
        call(connector, "setProperty", "address", HOST);
        Object context = call(tomcat, "addContext", "/site", new File("").getAbsolutePath());
        call(context, "addApplicationListener", Site.class.getName());
        Object errorPage = make("org.apache.tomcat.util.descriptor.web.ErrorPage");
        call(errorPage, "setLocation", "/error");
        call(context, "addErrorPage", errorPage);
        call(tomcat, "start");
        return call(connector, "getLocalPort");
    }

    private static Object jetty(String servlets) throws Exception {
        Object server = make("org.eclipse.jetty.server.Server", new InetSocketAddress(HOST, 0));
        Object context = make(servlets + ".ServletContextHandler");
        call(context, "setContextPath", "/site");
        call(context, "addEventListener", new Site());
        Object errorPages = make(servlets + ".ErrorPageErrorHandler");
        call(errorPages, "addErrorPage", 400, 599, "/error");
        call(context, "setErrorHandler", errorPages);
        call(server, "setHandler", context);
        call(server, "start");
        return call(((Object[]) call(server, "getConnectors"))[0], "getLocalPort");
    }

    private static Object undertow() throws Exception {
        Object site = make("io.undertow.servlet.api.DeploymentInfo");
        call(site, "setClassLoader", Site.class.getClassLoader());
        call(site, "setContextPath", "/site");
        call(site, "setDeploymentName", "site");
        call(site, "addListener", make("io.undertow.servlet.api.ListenerInfo", Site.class));
        call(site, "addErrorPage", make("io.undertow.servlet.api.ErrorPage", "/error"));
        Object container = call(Class.forName("io.undertow.servlet.Servlets"), "defaultContainer");
        Object deployment = call(container, "addDeployment", site);
        call(deployment, "deploy");
        Object paths = make("io.undertow.server.handlers.PathHandler");
        call(paths, "addPrefixPath", "/site", call(deployment, "start"));
        Object builder = call(Class.forName("io.undertow.Undertow"), "builder");
        Object server = call(call(builder, "addHttpListener", 0, HOST, paths), "build");
        call(server, "start");
        Object listener = ((List<?>) call(server, "getListenerInfo")).get(0);
        return ((InetSocketAddress) call(listener, "getAddress")).getPort();
    }

    private static Object make(String className, Object... arguments) throws Exception {
        return call(Class.forName(className), "new", arguments);
    }

    private static Object call(Object target, String method, Object... arguments) throws Exception {
        return new Expression(target, method, arguments).getValue();
    }
}

package jvmpulse.harness.servlets;

import jakarta.servlet.AsyncContext;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.FilterConfig;
import jakarta.servlet.FilterRegistration;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRegistration;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.EnumSet;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/** Servlets whose requests go every way that a container offers. */
public class Site implements ServletContextListener {
    private static final long PAUSE_NANOS = 150_000_000;

    interface Page {
        void serve(HttpServletRequest request, HttpServletResponse response)
            throws IOException, ServletException;
    }

    @Override
    public void contextInitialized(ServletContextEvent event) {
        ServletContext site = event.getServletContext();
        add(site, (request, response) -> response.getWriter().print("ok"), "/a", "/b/*", "*.do");
        add(site, (request, response) -> response.getWriter().print("sorry"), "/error");
        add(site, (request, response) -> response.sendError(404), "/");
        add(site, (request, response) -> pause(), "/resumed");
        add(site, Site::fail, "/broken");
        add(site, Site::forward, "/forward");
        add(site, (request, response) -> request.startAsync().setTimeout(200), "/forgotten");
        add(site, (request, response) -> handOver(request, AsyncContext::complete), "/async");
        add(site,
            (request, response) -> handOver(request, it -> it.dispatch("/resumed")), "/twice");
        FilterRegistration.Dynamic guard = site.addFilter("guard", new Guard());
        guard.setAsyncSupported(true);
        guard.addMappingForUrlPatterns(EnumSet.of(DispatcherType.REQUEST), true, "/b/*");
    }

    @Override
    public void contextDestroyed(ServletContextEvent event) {}

    @SuppressWarnings("serial")
    private static void add(ServletContext site, Page page, String... patterns) {
        HttpServlet servlet = new HttpServlet() {
            @Override
            protected void service(HttpServletRequest request, HttpServletResponse response)
                throws IOException, ServletException {
                page.serve(request, response);
            }
        };
        ServletRegistration.Dynamic added = site.addServlet(patterns[0], servlet);
        added.setAsyncSupported(true);
        added.addMapping(patterns);
    }

    private static void fail(HttpServletRequest request, HttpServletResponse response) {
        throw new UnsupportedOperationException("planted");
    }

    private static void forward(HttpServletRequest request, HttpServletResponse response)
        throws IOException, ServletException {
        request.getRequestDispatcher("/a").forward(request, response);
    }

    private static void handOver(HttpServletRequest request, Consumer<AsyncContext> then) {
        AsyncContext context = request.startAsync();
        Runnable work = () -> {
            pause();
            then.accept(context);
        };
        new Thread(work, "elsewhere").start();
    }

    static void pause() {
        long end = System.nanoTime() + PAUSE_NANOS;
        for (long left; (left = end - System.nanoTime()) > 0;) {
            LockSupport.parkNanos(left);
        }
    }

    /** Takes its time, and then lets only some requests through. */
    public static class Guard implements Filter {
        @Override
        public void init(FilterConfig config) {}

        @Override
        public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
            throws IOException, ServletException {
            pause();
            if (((HttpServletRequest) request).getMethod().equals("DELETE")) {
                ((HttpServletResponse) response).sendError(403);
            } else {
                chain.doFilter(request, response);
            }
        }

        @Override
        public void destroy() {}
    }
}

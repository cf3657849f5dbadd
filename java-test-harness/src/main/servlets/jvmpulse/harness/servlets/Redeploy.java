package jvmpulse.harness.servlets;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;

/**
 * Serves one request each from two class loaders that have the servlet API to themselves, and drops
 * them. The second refuses to load the agent's classes.
 */
public final class Redeploy {
    private Redeploy() {}

    public static void main(String[] args) throws Exception {
        WeakReference<?> open = deploy("open", "no class");
        WeakReference<?> sandbox = deploy("sandbox", "java.lang.Jvmpulse");
        for (int i = 0; i < 20 && (open.get() != null || sandbox.get() != null); i++) {
            System.gc();
            Thread.sleep(50);
        }
        System.out.println("unloaded=" + (open.get() == null && sandbox.get() == null));
    }

    private static WeakReference<?> deploy(String name, String refused) throws Exception {
        List<URL> path = new ArrayList<>();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
            path.add(new File(entry).toURI().toURL());
        }
        try (URLClassLoader loader = new URLClassLoader(path.toArray(new URL[0]), null) {
            @Override
            protected Class<?> loadClass(String className, boolean resolve)
                throws ClassNotFoundException {
                if (className.startsWith(refused)) {
                    throw new ClassNotFoundException(className);
                }
                return super.loadClass(className, resolve);
            }
        }) {
            Class<?> app = loader.loadClass(Redeploy.class.getName() + "$App");
            System.out.println(
                name + "=" + ((Callable<?>) app.getConstructor().newInstance()).call());
            return new WeakReference<>(loader);
        }
    }

    @SuppressWarnings("serial")
    public static class App extends HttpServlet implements Callable<String> {
        private String answer = "not served";

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) {
            answer = "served";
        }

        @Override
        public String call() throws Exception {
            InvocationHandler answers = (proxy, method, arguments)
                -> method.getReturnType() == DispatcherType.class ? DispatcherType.REQUEST
                : method.getName().equals("getMethod")            ? "GET"
                                                                  : null;
            service((ServletRequest) proxy(HttpServletRequest.class, answers),
                (ServletResponse) proxy(HttpServletResponse.class, answers));
            return answer;
        }

        private static Object proxy(Class<?> type, InvocationHandler answers) {
            return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, answers);
        }
    }
}

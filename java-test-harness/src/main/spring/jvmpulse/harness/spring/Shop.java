package jvmpulse.harness.spring;

import jakarta.servlet.Filter;
import jakarta.servlet.Servlet;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.web.servlet.ServletRegistrationBean;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

/**
 * A Spring Boot service with planted causes of slow requests. It serves until its input ends, and
 * then prints what it measured. For Spring Boot 2, the tests change the packages to those of javax.
 */
@SpringBootApplication(proxyBeanMethods = false)
public class Shop {
    public static void main(String[] args) throws IOException {
        try (ConfigurableApplicationContext context = SpringApplication.run(Shop.class, args)) {
            System.out.println("startMillis=" + ManagementFactory.getRuntimeMXBean().getUptime());
            System.out.println("port=" + context.getEnvironment().getProperty("local.server.port"));
            System.out.println("ready");
            while (System.in.read() >= 0) {
            }
        }
        Measured.print();
    }

    /** Runs before any route is known, and answers one path by itself. */
    @Bean
    Filter slowFilter() {
        return (request, response, chain) -> {
            String path = ((HttpServletRequest) request).getRequestURI();
            if (path.startsWith("/filtered/")) {
                checkToken();
            }
            if (path.startsWith("/refused/")) {
                response.getWriter().print("refused");
            } else {
                chain.doFilter(request, response);
            }
        };
    }

    private static void checkToken() {
        Measured.sleep("checkToken", 100);
    }

    @Bean
    @ConditionalOnProperty("jaxrs")
    ServletRegistrationBean<Servlet> jaxRs(Environment settings)
        throws ReflectiveOperationException {
        Object servlet =
            Class.forName(settings.getProperty("jaxrs")).getConstructor().newInstance();
        ServletRegistrationBean<Servlet> bean =
            new ServletRegistrationBean<>((Servlet) servlet, "/api/*");
        bean.addInitParameter("jakarta.ws.rs.Application", Catalog.Resources.class.getName());
        bean.addInitParameter("resteasy.servlet.mapping.prefix", "/api");
        bean.addInitParameter("jersey.config.server.wadl.disableWadl", "true");
        return bean;
    }
}

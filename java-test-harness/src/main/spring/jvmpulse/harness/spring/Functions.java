package jvmpulse.harness.spring;

import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.servlet.function.HandlerFunction;
import org.springframework.web.servlet.function.RouterFunction;
import org.springframework.web.servlet.function.RouterFunctions;
import org.springframework.web.servlet.function.ServerResponse;

/** Spring MVC's functional routes. The first one's path matches too, but not its parameter. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnProperty("functions")
public class Functions {
    @Bean
    RouterFunction<ServerResponse> routes() {
        HandlerFunction<ServerResponse> ok = request -> ServerResponse.ok().body("function");
        return RouterFunctions.route()
            .GET("/shelf/{decoy}/{other}", request -> request.param("decoy").isPresent(), ok)
            .path("/shelf/{shelf}", shelf -> shelf.GET("/{book}", ok))
            .build();
    }
}

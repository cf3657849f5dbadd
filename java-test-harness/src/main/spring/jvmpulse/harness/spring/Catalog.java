package jvmpulse.harness.spring;

import jakarta.ws.rs.GET;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.core.Application;
import java.util.Collections;
import java.util.Set;

/** JAX-RS resources, which the service has under /api. */
@Path("/items")
public class Catalog {
    public static class Resources extends Application {
        @Override
        public Set<Class<?>> getClasses() {
            return Collections.singleton(Catalog.class);
        }
    }

    public static class Reviews {
        @GET
        @Path("{review}")
        public String review() {
            return "review";
        }
    }

    @POST
    public String add() {
        return "added";
    }

    @GET
    @Path("{id}")
    public String item() {
        Measured.sleep("item", 100);
        return "item";
    }

    @GET
    @Path("/{id}/broken/")
    public String broken() {
        throw new UnsupportedOperationException("planted");
    }

    /** A sub-resource locator: the rest of the path is matched against what it returns. */
    @Path("{id}/reviews")
    public Reviews reviews() {
        return new Reviews();
    }
}

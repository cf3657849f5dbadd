package org.apache.catalina.connector;

/** Of a version of Tomcat that has other methods than those which the agent knows. */
public class CoyoteAdapter {
    public String service(String request) {
        return "served " + request;
    }
}

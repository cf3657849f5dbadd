package org.eclipse.jetty.server;

/** Of a version of Jetty that has the methods which the agent knows, but other fields. */
public class HttpChannel {
    private String request;

    public void onRequest(String arrived) {
        request = arrived;
    }

    public String handle() {
        return "handled " + request;
    }

    public void onCompleted() {
        request = null;
    }
}

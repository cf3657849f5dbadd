package jvmpulse.harness.timed;

/** Calls a method of an object in scala-library: once through its forwarder, and twice directly. */
public final class ScalaObject {
    private ScalaObject() {}

    public static void main(String[] args) throws Exception {
        Class<?> forwarders = Class.forName("scala.reflect.NameTransformer");
        Class<?> object = Class.forName("scala.reflect.NameTransformer$");
        Object instance = object.getField("MODULE$").get(null);
        Object encoded = forwarders.getMethod("encode", String.class).invoke(null, "+");
        for (String name : new String[] {"-", "*"}) {
            encoded += (String) object.getMethod("encode", String.class).invoke(instance, name);
        }
        System.out.println("encoded=" + encoded);
    }
}

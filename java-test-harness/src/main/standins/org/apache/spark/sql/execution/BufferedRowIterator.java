package org.apache.spark.sql.execution;

/** The superclass of what Spark generates. */
public abstract class BufferedRowIterator {
    public abstract void processNext();
}

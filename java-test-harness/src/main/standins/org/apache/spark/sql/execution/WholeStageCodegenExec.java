package org.apache.spark.sql.execution;

/** Lacks the method doExecute. */
public final class WholeStageCodegenExec {
    public int run() {
        return 3;
    }
}

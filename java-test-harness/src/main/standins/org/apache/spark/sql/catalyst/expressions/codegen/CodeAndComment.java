package org.apache.spark.sql.catalyst.expressions.codegen;

/** Holds generated source. */
final class CodeAndComment {
    private final String body;

    CodeAndComment(String body) {
        this.body = body;
    }
}

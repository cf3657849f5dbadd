// What a frame's name tells: whose code it is, and which operators of a plan it stands for.
import type { Node } from "./source";

export type Named = Pick<Node, "name" | "type">;

/** The agent ends a generated method's name with its operators: `Class.method [Sort, Project]`. */
const GENERATED = /^(\S*\.)(\S+) \[([^[\]]+)\](:\d+)?$/;
const PACKAGE = /^(?:[a-z]\w*\.)+(?=[A-Z$])/;

const SPARK = /^org\.(apache\.spark|sparkproject)\./;
/** The languages' runtimes, and the larger libraries that come with Spark. */
const LIBRARY_PACKAGES = `
  java javax jakarta jdk sun com.sun scala kotlin kotlinx clojure groovy
  org.apache.arrow org.apache.avro org.apache.commons org.apache.hadoop org.apache.hive
  org.apache.hudi org.apache.iceberg org.apache.kafka org.apache.log4j org.apache.logging
  org.apache.orc org.apache.parquet org.apache.xbean org.codehaus org.json4s org.roaringbitmap
  org.rocksdb org.slf4j org.xerial com.amazonaws com.codahale com.esotericsoftware com.fasterxml
  com.github.luben com.google.common com.google.gson com.google.protobuf com.twitter.chill
  com.univocity io.airlift io.delta io.netty net.jpountz net.razorvine py4j shaded.parquet
  software.amazon`;
const LIBRARY = new RegExp(
  `^(${LIBRARY_PACKAGES.trim().replaceAll(".", "\\.").replace(/\s+/g, "|")})\\.`,
);

/** Java code that is neither Spark's nor a known library's is taken for the user's own. */
export function originOf({ name, type }: Named): "own" | "spark" | "library" {
  if (type !== "java" || LIBRARY.test(name)) return "library";
  return SPARK.test(name) ? "spark" : "own";
}

/** Such as "Sort, Project", if Spark generated the frame's method for them. */
export const operatorsOf = ({ name, type }: Named): string | undefined =>
  type === "java" ? GENERATED.exec(name)?.[3] : undefined;

/** `package.Class.method`, without operators or a line. */
export const methodOf = (name: string): string =>
  name.replace(GENERATED, "$1$2").replace(/:\d+$/, "");

/**
 * Ever shorter forms of a Java name. The package goes first, since the end says the most. A generated
 * class's name says nothing, so it goes next, and the operators move to where no ellipsis cuts them.
 */
export function shorterNames(name: string): string[] {
  const plain = name.replace(PACKAGE, "");
  return GENERATED.test(name) ? [plain, name.replace(GENERATED, "[$3] $2$4")] : [plain];
}

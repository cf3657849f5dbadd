<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- The broker that the tests run. tools/bootstrap copies its jars. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>jvmpulse</groupId>
  <artifactId>test-broker</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.1.1</version>
    </dependency>
  </dependencies>
</project>

<!-- The jars of a throwaway Apache Kafka broker; local.py resolves them. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>itemstream</groupId>
  <artifactId>test-broker</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.4.0</version>
    </dependency>
    <dependency>
      <!-- Without a logging back end, the broker's start-up errors are invisible. -->
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>

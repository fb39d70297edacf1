<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: each profile is a class path that maven.py copies into build/. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ferrymq</groupId>
  <artifactId>test-class-paths</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <artemis.version>2.57.0</artemis.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>2.0.17</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>artemis-server</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.artemis</groupId>
          <artifactId>artemis-jakarta-server</artifactId>
          <version>${artemis.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.artemis</groupId>
          <artifactId>artemis-amqp-protocol</artifactId>
          <version>${artemis.version}</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>artemis-client</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.artemis</groupId>
          <artifactId>artemis-jakarta-client</artifactId>
          <version>${artemis.version}</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>qpid-jms</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.qpid</groupId>
          <artifactId>qpid-jms-client</artifactId>
          <version>2.10.0</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>

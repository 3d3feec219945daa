// That the server which injects faults adds none of its own.

#include "stores.h"

namespace mortise {
namespace {

TEST(FaultServers, PassAReplyOnThoughItsConnectionStaysOpen) {
  const Environment environment;
  for (const char* rest :
       {"Content-Length: 5\r\n\r\nhello",
        "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"}) {
    FaultServer origin;
    origin.Handle([rest](Exchange& exchange) {
      exchange.SendRaw(Cat("HTTP/1.1 200 OK\r\n", rest));
      exchange.Stall();
    });
    const FaultServer proxy(origin.url());
    EXPECT_TRUE(SameBytes(
        CloudHost("http").ReadFile(
            kForever.WithTimeout(std::chrono::minutes(1)), proxy.url() + "/a"),
        "hello"));
  }
}

}  // namespace
}  // namespace mortise

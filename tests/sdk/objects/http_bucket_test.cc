// The defaults of an HttpBucket, which the three bundled stores all override.

#include "mortise/objects/http_bucket.h"

#include "fault_server.h"
#include "instance.h"

namespace mortise::objects {
namespace {

class WebBucket final : public HttpBucket {
 public:
  WebBucket(std::unique_ptr<Client> client, std::string origin)
      : HttpBucket(std::move(client)), origin_(std::move(origin)) {}

  Request ReadRequest(const ObjectRef& object) override {
    return For("GET", object.key);
  }
  absl::StatusOr<std::string> Put(const Context& context, const Target& target,
                                  Body body) override {
    Request request = For("PUT", target.key);
    request.body = std::move(body);
    return Publish(context, std::move(request));
  }
  Call List(const ListQuery&, Page&) override { return Call(absl::OkStatus()); }
  Call Remove(const ObjectRef& object) override {
    return Start(For("DELETE", object.key));
  }

 private:
  Request For(std::string method, std::string_view key) const {
    return {std::move(method), origin_, "/" + Escape(key, "/")};
  }

  const std::string origin_;
};

class MinimalHttp : public ::testing::Test {
 protected:
  MinimalHttp() {
    const Configuration settings(HttpBucket::Options({}), {{"retries", "2"}});
    files_ = Must(NewFileSystem(
        settings.config(),
        std::make_unique<WebBucket>(Must(Client::Create(settings.config())),
                                    server_.url())));
  }

  // Answers every GET with a range of `content`, and no ETag.
  void Hold(const std::string& content, int64_t seconds) {
    server_.Handle([=](Exchange& exchange) {
      const std::string range = exchange.request["range"];
      Message reply{
          200,
          content,
          {{"last-modified", cloud::HttpTime(seconds * 1'000'000'000)}}};
      if (range.empty()) return exchange.Send(reply);
      const size_t first = std::stoul(range.substr(6));
      if (first >= content.size()) return exchange.Send({416});
      reply.status = 206;
      reply.body = content.substr(
          first, std::stoul(range.substr(range.find('-') + 1)) - first + 1);
      exchange.Send(
          reply.Set("content-range",
                    Cat("bytes ", first, "-", first + reply.body.size() - 1,
                        "/", content.size())));
    });
  }

  FaultServer server_;
  std::unique_ptr<FileSystem> files_;
};

TEST_F(MinimalHttp, AStatIsAGetOfOneByteUnderTheKeyAsItIs) {
  Hold("content", 1000);
  const FileInfo info = Must(files_->Stat(kForever, "/a b/../%?", 0));
  EXPECT_EQ(info.size, 7);
  EXPECT_EQ(info.modified_ns, 1000'000'000'000);
  const std::vector<Message> log = server_.TakeLog();
  ASSERT_EQ(log.size(), 1);
  EXPECT_EQ(log[0].target + " " + log[0]["range"],
            "/a%20b/../%25%3F bytes=0-0");
  Hold("", 1000);
  EXPECT_EQ(Must(files_->Stat(kForever, "/empty", 0)).size, 0);
}

TEST_F(MinimalHttp, AnotherSizeOrTimeShowsThatAnObjectWasReplaced) {
  for (const auto& [size, time] : {std::pair(kMib + 1, 1000), {kMib, 1001}}) {
    Hold(Noise(kMib), 1000);
    const auto reader = Must(files_->OpenReader(kForever, "/a", {}));
    EXPECT_EQ(Must(Read(*reader, kMib - 9, 9)), Noise(kMib).substr(kMib - 9));
    Hold(Noise(size, 2), time);
    EXPECT_EQ(ReasonOf(Read(*reader, kMib / 2, 9).status()),
              MORTISE_REASON_VERSION_CHANGED);
  }
}

TEST_F(MinimalHttp, APutWhoseRepliesAreAllLostHasAnUnknownOutcome) {
  server_.Handle([](Exchange& exchange) { exchange.Reset(); });
  EXPECT_EQ(ReasonOf(Write(*files_, "/a", "x").status()),
            MORTISE_REASON_OUTCOME_UNKNOWN);
  server_.Handle([](Exchange& exchange) { exchange.Send({507}); });
  EXPECT_ERROR(Write(*files_, "/a", "x"), RESOURCE_EXHAUSTED, "HTTP 507");
}

TEST(KitEncoding, UnescapesOnlyWholeEscapes) {
  EXPECT_EQ(Unescape("a%20%2f%00+%zz%-1%4"), std::string("a /\0+%zz%-1%4", 13));
  EXPECT_EQ(Unescape("%41"), "A");
  EXPECT_ERROR(ParseEndpoint("endpoint", " "), INVALID_ARGUMENT,
               "endpoint is not set");
}

}  // namespace
}  // namespace mortise::objects

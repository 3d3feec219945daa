// The attributes of a file on the web, which are in the headers of its replies.

#include "sloppy_site.h"
#include "stores.h"

namespace mortise {
namespace {

class WebAttributes : public ::testing::Test {
 protected:
  using Pairs = FileAttributes::Pairs;

  // The digests of "abc".
  static constexpr char kMd5[] = "900150983cd24fb0d6963f7d28e17f72";
  static constexpr char kMd5InBase64[] = "kAFQmDzST7DWlj99KOF/cg==";
  static constexpr char kSha256[] =
      "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  static constexpr char kSha256InBase64[] =
      "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=";

  // Serves "abc" with these headers, and gives what stat says.
  FileAttributes Stat(const objects::Fields& headers,
                      Ranges ranges = Ranges::kHonoured) {
    site_.Handle([=](Exchange& exchange) {
      exchange.Send(AnswerRange({200, "abc", headers},
                                exchange.request["range"], ranges));
    });
    return *Must(
                host_.files().Stat(kForever, url_, MORTISE_FILE_ALL_ATTRIBUTES))
                .attributes;
  }

  Environment environment_;
  FaultServer site_;
  const std::string url_ = site_.url() + "/file";
  const Host host_ = CloudHost("");
};

TEST_F(WebAttributes, StatAndAReaderAgreeAtOneRequestEach) {
  const FileAttributes seen =
      Stat({{"etag", "\"1\""},
            {"content-type", "text/csv"},
            {"content-encoding", "gzip"},
            {"cache-control", "public"},
            {"cache-control", "max-age=5"},
            {"last-modified", "Sun, 09 Sep 2001 01:46:40 GMT"}});
  EXPECT_EQ(seen,
            (FileAttributes{
                .modified_ns = 1'000'000'000'000'000'000,
                .properties = Pairs{{"content-type", "text/csv"},
                                    {"content-encoding", "gzip"},
                                    {"cache-control", "public, max-age=5"}}}));
  for (const int64_t access :
       {MORTISE_ACCESS_SEQUENTIAL, MORTISE_ACCESS_RANDOM}) {
    const auto reader = Must(host_.files().OpenReader(
        kForever, url_,
        {.access = access, .attributes = MORTISE_FILE_ALL_ATTRIBUTES}));
    EXPECT_EQ(*reader->info().attributes, seen);
  }
  EXPECT_EQ(site_.TakeLog().size(), 3U);
  EXPECT_EQ(Must(host_.files().Stat(kForever, url_, 0)).attributes, nullptr);
}

TEST_F(WebAttributes, ChecksumsOfTheWholeFileAreRead) {
  const Pairs md5 = {{"md5", kMd5}};
  const Pairs sha256 = {{"sha256", kSha256}};
  EXPECT_EQ(Stat({{"repr-digest",
                   Cat("sha-512=:AA==:, sha-256=:", kSha256InBase64, ":")}})
                .checksums,
            sha256);
  EXPECT_EQ(Stat({{"digest", Cat("SHA-256=", kSha256InBase64)}}).checksums,
            sha256);
  EXPECT_EQ(Stat({{"x-checksum-sha256", kSha256}}).checksums, sha256);
  EXPECT_EQ(Stat({{"x-ms-blob-content-md5", kMd5InBase64}}).checksums, md5);
  EXPECT_EQ(Stat({{"content-md5", kMd5InBase64}}, Ranges::kIgnored).checksums,
            md5);
  EXPECT_EQ(Stat({{"x-goog-hash", "crc32c=Nks/tw=="},
                  {"x-goog-hash", Cat("md5=", kMd5InBase64)}})
                .checksums,
            (Pairs{{"crc32c", "364b3fb7"}, {"md5", kMd5}}));
}

TEST_F(WebAttributes, ChecksumsOfOtherBytesOrOfNoneAreLeftOut) {
  const std::vector<objects::Fields> cases = {
      {{"content-md5", kMd5InBase64}},  // In a reply with one range.
      {{"x-goog-hash", Cat("md5=", kMd5InBase64)},
       {"x-goog-stored-content-encoding", "gzip"}},
      {{"digest", "md5=AAAA, sha-256=:, md5, =, md5=:"}},
      {{"x-checksum-md5", std::string(32, 'z')}},
      {{"etag", Cat("\"", kMd5, "\"")}}};
  for (const objects::Fields& headers : cases)
    EXPECT_EQ(Stat(headers).checksums, std::nullopt) << headers[0].first;
}

}  // namespace
}  // namespace mortise
